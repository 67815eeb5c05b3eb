# Prometheus rules. Put the address of this repository before each runbook_url, as the chart does.
# The controller's metrics are on its port "metrics"; an agent's need [metrics] listen.
groups:
  - name: kubelet-agent
    rules:
      - alert: KubeletAgentNodeFailing
        expr: kubelet_agent_state{state=~"Degraded|Unreconcilable"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The agent on {{ $labels.instance }} is {{ $labels.state }}. `kubelet-agent nodes` says why."
          runbook_url: docs/troubleshooting.md#a-node-is-degraded
      - alert: KubeletAgentNodeStuck
        expr: kubelet_agent_state{state="Working"} == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "A change on {{ $labels.instance }} has not ended. `kubelet-agent nodes` says what it waits for."
          runbook_url: docs/troubleshooting.md#my-rollout-is-stuck
      - alert: KubeletAgentRolledBack
        expr: increase(kubelet_agent_rollbacks_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The agent on {{ $labels.instance }} rolled a config back. The Node's Events have the cause."
          runbook_url: docs/troubleshooting.md#a-node-is-degraded
      - alert: KubeletAgentRepeatedDrift
        expr: increase(kubelet_agent_drift_total[1h]) > 2.5
        labels: {severity: warning}
        annotations:
          summary: "Something else keeps writing the kubelet's files on {{ $labels.instance }}."
          runbook_url: docs/troubleshooting.md#something-else-writes-the-file
      - alert: KubeletAgentCutOff
        expr: time() - kubelet_agent_api_last_contact_timestamp_seconds > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The agent on {{ $labels.instance }} cannot reach the API server, so its annotations are stale."
          runbook_url: docs/troubleshooting.md#an-agent-is-silent
  - name: kubelet-agent-controller
    rules:
      - alert: KubeletRolloutHalted
        expr: kubelet_agent_pool_halted == 1
        labels: {severity: warning}
        annotations:
          summary: "A node failed, and the rollout of the pool {{ $labels.pool }} has halted. Correct the KubeletConfig."
          runbook_url: docs/troubleshooting.md#my-rollout-has-halted
      - alert: KubeletPoolCannotRender
        expr: kubelet_agent_pool_condition{condition="RenderDegraded"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The pool {{ $labels.pool }} keeps its present config. Its RenderDegraded condition says why."
          runbook_url: docs/troubleshooting.md#my-edit-starts-no-rollout
      - alert: KubeletControllerNotWorking
        expr: absent(kubelet_agent_controller_leader == 1 unless kubelet_agent_controller_failing == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "No controller is rolling out KubeletConfigs. Drop this rule on OpenShift, where ours does not run."
          runbook_url: docs/troubleshooting.md#the-controller-does-nothing
      - alert: KubeletRolloutStuck
        expr: max by (pool) (kubelet_agent_pool_stage{reason=~"Blocked|Waiting|NodesWaiting|AwaitingEvidence|NoCanary|Invalid.*|Unknown.*"})
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The pool {{ $labels.pool }} has waited for an hour. `kubelet-agent rollout status {{ $labels.pool }}` says for what."
          runbook_url: docs/troubleshooting.md#my-rollout-is-stuck
      - alert: KubeletRolloutAwaitsPromotion
        expr: max by (pool) (kubelet_agent_pool_stage{reason="AwaitingPromotion"})
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: "The pool {{ $labels.pool }} has waited a day for `kubelet-agent rollout promote {{ $labels.pool }}`."
          runbook_url: docs/troubleshooting.md#my-rollout-is-stuck
      - alert: KubeletPoolPinned
        expr: max by (pool) (kubelet_agent_pool_condition{condition="Pinned"}) == 1
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: "The pool {{ $labels.pool }} has been rolled back for a day, and takes no edits. Correct its KubeletConfig."
          runbook_url: docs/troubleshooting.md#my-edit-starts-no-rollout
      - alert: KubeletPoolPaused
        expr: max by (pool) (kubelet_agent_pool_paused) == 1
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: "The pool {{ $labels.pool }} has been paused for a day, and takes no edits."
          runbook_url: docs/troubleshooting.md#my-edit-starts-no-rollout
      - alert: KubeletNodesPaused
        expr: max by (pool) (kubelet_agent_pool_nodes{state="paused"}) > 0
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: "The pool {{ $labels.pool }} has had paused nodes for a day. `kubelet-agent nodes --problems` names them."
          runbook_url: docs/troubleshooting.md#a-node-was-skipped
      - alert: KubeletOverrideForgotten
        expr: max by (node) (kubelet_agent_override_end_timestamp_seconds < time() or kubelet_agent_override_end_timestamp_seconds > time() + 7 * 86400)
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The override of {{ $labels.node }} is past its end, or ends in over a week. `kubelet-agent override list` says why."
          runbook_url: docs/troubleshooting.md#an-override-does-not-end
      - alert: KubeletValueNotInEffect
        expr: max by (pool) (kubelet_agent_pool_nodes{state="overridden"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "A value of the pool {{ $labels.pool }} is not in effect on some nodes. `kubelet-agent nodes --problems` says what overrides it."
          runbook_url: docs/troubleshooting.md#the-value-did-not-change
      - alert: KubeletAgentSilent
        expr: max by (pool) (kubelet_agent_pool_nodes{state="silent"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Some nodes of the pool {{ $labels.pool }} have no agent, or a dead one, so rollouts skip them."
          runbook_url: docs/troubleshooting.md#an-agent-is-silent
