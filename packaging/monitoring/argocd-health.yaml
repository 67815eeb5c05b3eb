# Teaches Argo CD to wait for a rollout, and to show one that has halted:
#   kubectl -n argocd patch configmap argocd-cm --patch-file argocd-health.yaml
# A KubeletConfig is healthy once it is rendered, unless its edit halts a pool.
# The rollout is the pool's, so keep the pool in the application too.
data:
  resource.customizations.health.machineconfiguration.openshift.io_MachineConfigPool: |
    if obj.status == nil or obj.status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "waiting for the controller"}
    end
    local conditions = {Degraded = {}, Updated = {}, Updating = {}}
    for _, condition in ipairs(obj.status.conditions or {}) do
      conditions[condition.type] = condition
    end
    if conditions.Degraded.status == "True" then
      return {status = "Degraded", message = conditions.Degraded.message}
    elseif conditions.Updated.status == "True" then
      return {status = "Healthy", message = conditions.Updated.message}
    elseif obj.spec.paused or conditions.Updating.reason == "AwaitingPromotion" then
      return {status = "Suspended", message = conditions.Updating.message}
    end
    return {status = "Progressing", message = conditions.Updating.message}
  resource.customizations.health.machineconfiguration.openshift.io_KubeletConfig: |
    local conditions = obj.status and obj.status.conditions or {}
    local verdict = conditions[#conditions]
    if verdict == nil or obj.status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "waiting for the controller"}
    end
    return {status = verdict.type == "Success" and "Healthy" or "Degraded", message = verdict.message}
