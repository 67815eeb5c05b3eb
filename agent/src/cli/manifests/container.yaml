          image: "${IMAGE}"
          env:
            - {name: KUBELET_AGENT_ROOT, value: /host}
${SETTINGS}
          volumeMounts:
            - {name: host, mountPath: /host, mountPropagation: HostToContainer}
          # No limit: while the pod is down, its node takes no new config.
          resources:
            requests: {cpu: 5m, memory: 32Mi}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              # To enter the host's root, and to replace a file of any owner with one of the same owner and mode.
              add: [SYS_CHROOT, DAC_OVERRIDE, CHOWN, FOWNER]
