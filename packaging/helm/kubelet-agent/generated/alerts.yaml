# Example Prometheus rules. The controller's metrics are on its port "metrics"; an agent's need [metrics] listen.
groups:
  - name: kubelet-agent
    rules:
      - alert: KubeletAgentNodeFailing
        expr: kubelet_agent_state{state=~"Degraded|Unreconcilable"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The agent on {{ $labels.instance }} is {{ $labels.state }}. `kubelet-agent nodes` says why."
      - alert: KubeletAgentNodeStuck
        expr: kubelet_agent_state{state="Working"} == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "A change on {{ $labels.instance }} has not ended. `kubelet-agent nodes` says what it waits for."
      - alert: KubeletAgentRolledBack
        expr: increase(kubelet_agent_rollbacks_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The agent on {{ $labels.instance }} rolled a config back. The Node's Events have the cause."
      - alert: KubeletAgentRepeatedDrift
        expr: increase(kubelet_agent_drift_total[1h]) > 2.5
        labels: {severity: warning}
        annotations:
          summary: "Something else keeps writing the kubelet's files on {{ $labels.instance }}."
      - alert: KubeletAgentCutOff
        expr: time() - kubelet_agent_api_last_contact_timestamp_seconds > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The agent on {{ $labels.instance }} cannot reach the API server, so its annotations are stale."
  - name: kubelet-agent-controller
    rules:
      - alert: KubeletRolloutHalted
        expr: kubelet_agent_pool_halted == 1
        labels: {severity: warning}
        annotations:
          summary: "A node failed, and the rollout of the pool {{ $labels.pool }} has halted. Correct the KubeletConfig."
      - alert: KubeletPoolCannotRender
        expr: kubelet_agent_pool_condition{condition="RenderDegraded"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The pool {{ $labels.pool }} stays on its last good config. Its RenderDegraded condition says why."
      - alert: KubeletControllerNotWorking
        expr: absent(kubelet_agent_controller_leader == 1 unless kubelet_agent_controller_failing == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "No controller is rolling out KubeletConfigs. Drop this rule on OpenShift, where ours does not run."
