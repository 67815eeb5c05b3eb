# promtool test rules tests/alerts.yaml
rule_files: [../packaging/monitoring/alerts.yaml]
tests:
  - name: a healthy cluster raises nothing
    interval: 1m
    input_series:
      - {series: 'kubelet_agent_state{state="Done"}', values: 1+0x40}
      - {series: 'kubelet_agent_state{state="Working"}', values: 1+0x5 0+0x35}
      - {series: 'kubelet_agent_state{state="Degraded"}', values: 0+0x40}
      - {series: kubelet_agent_rollbacks_total, values: 3+0x40}
      - {series: kubelet_agent_drift_total, values: 0+0x20 1+0x20}
      - {series: kubelet_agent_api_last_contact_timestamp_seconds, values: 0+60x40}
      - {series: kubelet_agent_pool_halted, values: 0+0x40}
      - {series: 'kubelet_agent_pool_condition{condition="Updated"}', values: 1+0x40}
      - {series: kubelet_agent_controller_leader, values: 1+0x40}
      - {series: kubelet_agent_controller_failing, values: 0+0x40}
      - {series: 'kubelet_agent_pool_stage{reason="Soaking"}', values: 1+0x40}
      - {series: 'kubelet_agent_pool_condition{condition="Pinned"}', values: 0+0x40}
      - {series: 'kubelet_agent_pool_nodes{state="all"}', values: 5+0x40}
      - {series: 'kubelet_agent_pool_nodes{state="silent"}', values: 0+0x40}
      - {series: kubelet_agent_pool_paused, values: 0+0x40}
      - {series: kubelet_agent_override_end_timestamp_seconds, values: 7200+0x40}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 40m, exp_samples: []}
  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'kubelet_agent_state{state="Working"}', values: 1+0x40}
      - {series: 'kubelet_agent_state{state="Degraded"}', values: 1+0x40}
      - {series: kubelet_agent_rollbacks_total, values: 0+0x35 1+0x5}
      - {series: kubelet_agent_drift_total, values: 0+1x40}
      - {series: kubelet_agent_api_last_contact_timestamp_seconds, values: 0+0x40}
      - {series: kubelet_agent_pool_halted, values: 1+0x40}
      - {series: 'kubelet_agent_pool_condition{condition="RenderDegraded"}', values: 1+0x40}
      - {series: kubelet_agent_controller_leader, values: 1+0x40}
      - {series: kubelet_agent_controller_failing, values: 1+0x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="KubeletAgentNodeFailing"}', value: 1}
          - {labels: '{alertname="KubeletAgentNodeStuck"}', value: 1}
          - {labels: '{alertname="KubeletAgentRolledBack"}', value: 1}
          - {labels: '{alertname="KubeletAgentRepeatedDrift"}', value: 1}
          - {labels: '{alertname="KubeletAgentCutOff"}', value: 1}
          - {labels: '{alertname="KubeletRolloutHalted"}', value: 1}
          - {labels: '{alertname="KubeletPoolCannotRender"}', value: 1}
          - {labels: '{alertname="KubeletControllerNotWorking"}', value: 1}
  - name: what is stuck or forgotten raises its alert
    interval: 5m
    input_series:
      - {series: kubelet_agent_controller_leader, values: 1+0x300}
      - {series: 'kubelet_agent_pool_stage{pool="a",reason="Blocked"}', values: 1+0x300}
      - {series: 'kubelet_agent_pool_stage{pool="b",reason="AwaitingPromotion"}', values: 1+0x300}
      - {series: 'kubelet_agent_pool_condition{condition="Pinned"}', values: 1+0x300}
      - {series: kubelet_agent_pool_paused, values: 1+0x300}
      - {series: 'kubelet_agent_pool_nodes{state="paused"}', values: 1+0x300}
      - {series: 'kubelet_agent_pool_nodes{state="overridden"}', values: 1+0x300}
      - {series: 'kubelet_agent_pool_nodes{state="silent"}', values: 1+0x300}
      - {series: 'kubelet_agent_override_end_timestamp_seconds{node="overdue"}', values: 7200+0x300}
      - {series: 'kubelet_agent_override_end_timestamp_seconds{node="endless"}', values: 9000000+0x300}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 25h
        exp_samples:
          - {labels: '{alertname="KubeletRolloutStuck"}', value: 1}
          - {labels: '{alertname="KubeletRolloutAwaitsPromotion"}', value: 1}
          - {labels: '{alertname="KubeletPoolPinned"}', value: 1}
          - {labels: '{alertname="KubeletPoolPaused"}', value: 1}
          - {labels: '{alertname="KubeletNodesPaused"}', value: 1}
          - {labels: '{alertname="KubeletOverrideForgotten"}', value: 2}
          - {labels: '{alertname="KubeletValueNotInEffect"}', value: 1}
          - {labels: '{alertname="KubeletAgentSilent"}', value: 1}
