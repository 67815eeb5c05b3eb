      # A pod is ready once its node is clean.
      initContainers:
        - name: uninstall
          args: [uninstall]
${CONTAINER}
      containers:
        - name: done
          args: [idle]
          image: "${IMAGE}"
