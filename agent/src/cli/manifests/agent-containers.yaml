      containers:
        - name: agent
          args: [install, --pod]
          # No liveness probe: the kubelet that would run it is what the agent restarts.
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
