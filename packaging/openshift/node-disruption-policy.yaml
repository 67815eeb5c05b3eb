# Makes OpenShift's daemon start the gate, instead of draining and rebooting, when only kubelet.conf changes.
# It holds for the whole cluster: apply it once the DaemonSet is ready on every node, and remove it first.
#
#   oc patch machineconfiguration cluster --type merge --patch-file node-disruption-policy.yaml
#
# That replaces the list "files". If the cluster has entries there, add this one to them with "oc edit".
spec:
  nodeDisruptionPolicy:
    files:
      - path: /etc/kubernetes/kubelet.conf
        actions:
          - type: Restart
            restart:
              serviceName: kubelet-agent-gate.service
