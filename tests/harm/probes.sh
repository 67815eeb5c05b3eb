# shellcheck shell=bash
# What the cases in harmful.toml and hazards.toml are written in. It runs as root in a lab node, with CONFIG and PATIENCE set.

set -o pipefail
NODE=$(</etc/hostname)
ADMIN=(--cert /root/admin.crt --key /root/admin.key)
PODS=/api/v1/namespaces/default/pods
KUBELET=https://127.0.0.1:10250

# api METHOD PATH [BODY]
api() { curl -fsSk -m 30 -A probe "${ADMIN[@]}" -X "$1" -H "content-type: ${CONTENT_TYPE:-application/json}" ${3:+-d "$3"} "https://10.77.0.1$2"; }
# shows PATH TEXT: jq takes seconds to start under emulation, so what is polled is searched as text.
shows() { [[ $(api GET "$1") == *"$2"* ]]; }
node_shows() { shows "/api/v1/nodes/$NODE" "$1"; }
condition() { node_shows "\"type\":\"$1\",\"status\":\"$2\""; }

# soon CMD...: whether it succeeds within PATIENCE seconds.
soon() {
	local end=$((SECONDS + PATIENCE))
	until "$@" >/dev/null 2>&1; do
		((SECONDS < end)) || return 1
		if [[ $NODE == vm ]]; then sleep 3; else sleep 0.5; fi
	done
}

# --- The kubelet

unit() { systemctl show --value -p "$1" kubelet; }
healthy() { curl -fs -m 5 http://127.0.0.1:10248/healthz; }
logged() { journalctl -q -o cat "_SYSTEMD_INVOCATION_ID=$(unit InvocationID)" | grep -E "$1" >/dev/null; }
kubelet_died() { [[ $(unit NRestarts) != 0 || $(unit SubState) == auto-restart ]]; }
started_or_died() { kubelet_died || logged 'Starting Kubelet Plugin Manager'; }
ready() { condition Ready True; }

restart() {
	systemctl stop kubelet
	systemctl reset-failed kubelet 2>/dev/null || true
	systemctl start --no-block kubelet
	PATIENCE=240 soon started_or_died
}

validation_accepts() {
	local scratch
	scratch=$(mktemp -d)
	{ "$(command -v kubelet)" --config "$CONFIG" --kubeconfig /absent --root-dir "$scratch" --cert-dir "$scratch" \
		--tls-cert-file /absent --tls-private-key-file /absent --exit-on-lock-contention 2>&1 || true; } |
		grep 'no lock file specified' >/dev/null
}

# Leaves a stopped kubelet without pods.
clear_node() {
	systemctl stop kubelet
	api DELETE "$PODS?fieldSelector=spec.nodeName=$NODE&gracePeriodSeconds=0" >/dev/null
	rm -rf /var/lib/kubelet/{cpu,memory}_manager_state /etc/kubernetes/manifests/* /var/lib/kubelet-agent
}

# The time spent waiting for a CPU counts too, since a busy machine does not give the kubelet all that it asks for.
wanted_ms() { awk '{ns += $1 + $2} END {printf "%d", ns / 1e6}' "/proc/$(unit MainPID)"/task/*/schedstat; }

# An idle kubelet takes a fiftieth of a CPU.
spins() {
	local before
	sleep 2
	before=$(wanted_ms)
	sleep 4
	(($(wanted_ms) - before > 600))
}

lease() { api GET "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/$NODE" | grep -o 'renewTime":"[^"]*'; }
lease_is_not() { [[ $(lease) != "$1" ]]; }
heartbeats() { soon lease_is_not "$(lease)"; }
floods() { (($(for _ in {1..12}; do lease; sleep 0.25; done | sort -u | wc -l) > 5)); }
memory_mib() { echo $(($(sed -n 's/MemTotal: *\([0-9]*\) kB/\1/p' /proc/meminfo) / 1024)); }
free_disk_mib() { df -m --output=avail /var/lib/kubelet | tail -n1 | tr -d ' '; }
under() { condition "$1" True; }

# Whether the agent has marked a config as failed, or blames it for lost pods or a failed probation.
config_is_blamed() {
	kubelet-agent status -o json | jq -e '.failedConfigs != [] or any(.conditions[]; .blame == "config" and (.code | IN("PodsLost", "ProbationFailed")))'
}

# --- Pods

# manifest NAME [FILTER]: a pod that sleeps, changed by a jq filter in which `c` is its container.
manifest() {
	jq -nc --arg name "$1" --arg node "$NODE" 'def c: .spec.containers[0]; def runs(script): c.command = ["sh", "-c", script];
		{apiVersion: "v1", kind: "Pod", metadata: {name: $name, namespace: "default"}, spec: {nodeName: $node,
		 terminationGracePeriodSeconds: 0, automountServiceAccountToken: false,
		 containers: [{name: "c", image: "localhost/busybox:lab", imagePullPolicy: "Never"}]}} | '"${2:-.}"
}
has() { shows "$PODS/$NODE-$1" "$2"; }
create() { api POST "$PODS" "$(manifest "$NODE-$1" "${2:-}")" >/dev/null; }
runs() { has "$1" '"name":"c","state":{"running"'; }
pod() { create "$@" && soon runs "$1"; }
new_pod() { pod "new$RANDOM" "${1:-}"; }
failed() { has "$1" '"phase":"Failed"'; }
any_failed() { shows "$PODS?fieldSelector=spec.nodeName=$NODE" '"phase":"Failed"'; }
# A kubelet may admit its pods before the Node has the new capacity, and then its next start ends them.
turns_a_pod_away() { PATIENCE=8 soon any_failed || { restart && false; }; }
killed() { has "$1" OOMKilled; }
log_has() { api GET "$PODS/$NODE-$1/log" | grep -E "$2"; }
logs_work() { soon api GET "$PODS/$NODE-$1/log"; }

# prints SCRIPT PATTERN: whether a new pod that runs the script prints that.
prints() {
	local name=new$RANDOM
	pod "$name" "runs(\"$1; sleep 999\")" && soon log_has "$name" "$2"
}

# hog NAME MIB [FILTER]: a pod that holds so much memory.
hog() {
	pod "$1" "runs(\"dd if=/dev/zero bs=$2M count=1 | { head -c1 >/dev/null; echo full; sleep 9999; }\") | ${3:-.}" &&
		soon log_has "$1" full
}

# --- Longer stories

serve() { systemd-run -q --collect -u "serve$1" busybox httpd -f -p "$1" -h /root; }

token_works() {
	local token
	token=$(api POST /api/v1/namespaces/default/serviceaccounts/default/token '{"spec": {}}' | jq -r .status.token)
	[[ $(curl -sk -o /dev/null -w '%{http_code}' -H "authorization: Bearer $token" "$KUBELET/pods") == 403 ]]
}

config_map_arrives() {
	local name=map$RANDOM path=/api/v1/namespaces/default/configmaps
	api POST $path "{\"metadata\": {\"name\": \"$name\"}, \"data\": {\"k\": \"old\"}}" >/dev/null
	PATIENCE=120 pod "$name" "runs(\"while sleep 1; do cat /m/k; echo; done\") | c.volumeMounts = [{name: \"m\", mountPath: \"/m\"}]
		| .spec.volumes = [{name: \"m\", configMap: {name: \"$name\"}}]"
	sleep 5
	api PUT "$path/$name" "{\"metadata\": {\"name\": \"$name\"}, \"data\": {\"k\": \"new\"}}" >/dev/null
	soon log_has "$name" new
}

rotated() { compgen -G "/var/log/pods/default_$NODE-$1_*/c/0.log.*"; }
log_is_rotated() {
	local name=new$RANDOM
	pod "$name" "runs(\"yes $(printf %0999d 0) | head -c 12000000; sleep 999\")" && soon rotated "$name"
}

certificate_is_not() { [[ $(readlink /var/lib/kubelet/pki/kubelet-client-current.pem) != *$1 ]]; }
# /root/old.pem is a client certificate with a day of its year left.
renews_its_certificate() {
	cp /root/old.pem /var/lib/kubelet/pki/
	ln -sf /var/lib/kubelet/pki/old.pem /var/lib/kubelet/pki/kubelet-client-current.pem
	restart && soon certificate_is_not old.pem
}

comes_back() { api DELETE "/api/v1/nodes/$NODE" >/dev/null && restart && soon ready; }

# For a threshold of 3Gi.
recovers_from_pressure() {
	fallocate -l $(($(free_disk_mib) - 2500))M /var/ballast
	PATIENCE=120 soon under DiskPressure
	rm /var/ballast
	PATIENCE=$((PATIENCE + 10)) soon condition DiskPressure False
}

spare_image() { ctr -n k8s.io images import /root/spare.tar >/dev/null; }
image_is_gone() { ! ctr -n k8s.io images ls -q | grep spare; }
oom_kills_in() { grep -q '^oom_kill [1-9]' "/sys/fs/cgroup/$1/memory.events"; }
inhibits_for_hours() { grep -rE 'InhibitDelayMaxSec=[0-9]{5}' /etc/systemd/logind.conf.d; }

# --- For the hazards of a restart

DAEMON_SETS=/apis/apps/v1/namespaces/default/daemonsets
# Filters for `manifest`.
export WITH_GPU='c.resources.limits["example.com/gpu"] = "1"'
# It takes a while, so that a test which does not wait for its end fails every time.
export WITH_INIT='.spec.initContainers = [c | .name = "init" | .command = ["sleep", "3"]]'

patch() { CONTENT_TYPE=application/merge-patch+json api PATCH "$@" >/dev/null; }
# label JSON: sets the Node's label `disk`.
label() { patch "/api/v1/nodes/$NODE" "{\"metadata\": {\"labels\": {\"disk\": $1}}}"; }
allocatable() { [[ $(api GET "/api/v1/nodes/$NODE" | jq -r --arg name "$1" '.status.allocatable[$name]') == "$2" ]]; }
dongles() {
	patch "/api/v1/nodes/$NODE/status" "{\"status\": {\"capacity\": {\"example.com/dongle\": \"$1\"}}}"
	soon allocatable example.com/dongle "$1"
}

daemon_set() {
	api POST $DAEMON_SETS "$(manifest "$NODE" "$1" | jq -c '{app: .metadata.name} as $app |
		{metadata, spec: {selector: {matchLabels: $app}, template: {metadata: {labels: $app}, spec}}}')" >/dev/null
	soon shows "$DAEMON_SETS/$NODE" '"numberReady":1'
}

# The pod's /dev/shm, as the host sees it.
shared_memory() {
	local sandbox
	sandbox=$(ctr -n k8s.io containers ls -q "labels.\"io.kubernetes.pod.name\"==$NODE-$1,labels.\"io.cri-containerd.kind\"==sandbox")
	echo "/run/containerd/io.containerd.grpc.v1.cri/sandboxes/$sandbox/shm"
}

edit() { jq "$1" "$CONFIG" >"$CONFIG.new" && mv "$CONFIG.new" "$CONFIG"; }
flags() { echo "EXTRA_FLAGS=$*" >/etc/default/kubelet; }
set_aside() { mkdir -p "/root/aside${1%/*}" && mv "$1" "/root/aside$1"; }
put_back() { flags && mkdir -p /root/aside && find /root/aside ! -type d -printf '%P\n' | xargs -I{} mv /root/aside/{} /{}; }

credential_provider() {
	install -D /bin/true "$1"
	jq -n --arg name "${1##*/}" '{apiVersion: "kubelet.config.k8s.io/v1", kind: "CredentialProviderConfig", providers: [{$name,
		apiVersion: "credentialprovider.kubelet.k8s.io/v1", matchImages: ["example.com"], defaultCacheDuration: "1h"}]}' >/root/providers.json
	flags --image-credential-provider-config=/root/providers.json "--image-credential-provider-bin-dir=${1%/*}"
}
