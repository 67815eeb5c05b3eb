      containers:
        - name: agent
          args: [install, --pod]
          # Ready while the host's daemon runs. No liveness probe: systemd watches over the daemon.
          readinessProbe:
            exec: {command: [/usr/bin/kubelet-agent, status, --live]}
            periodSeconds: 30
            timeoutSeconds: 15
          startupProbe:
            exec: {command: [/usr/bin/kubelet-agent, status, --live]}
            periodSeconds: 2
            timeoutSeconds: 15
            failureThreshold: 150
${CONTAINER}
