# shellcheck shell=bash disable=SC2034
# A layout runs once, inside a booted node of the default layout whose kubelet has not started yet. It rearranges the
# node as a distribution does, and starts the kubelet.
set -euo pipefail

NODE=$(</etc/hostname)
NODE_IP=$(cut -d= -f2 /etc/kubernetes/kubelet-env)
RUNTIME=unix:///run/containerd/containerd.sock
# A lab node has no cgroup controllers.
LAB_FLAGS="--node-ip=$NODE_IP --cgroups-per-qos=false --enforce-node-allocatable="

# put PATH [MODE]: writes standard input there.
put() { install -D -m "${2:-644}" /dev/stdin "$1"; }

# move FROM TO
move() { mkdir -p "${2%/*}" && mv "$1" "$2"; }

# Gives the host a name that is not the Node's.
rename_host() { echo "$1" >/etc/hostname && hostname "$1"; }

os_release() { rm /etc/os-release && printf 'ID=%s\nNAME="%s"\n' "$1" "$2" >/etc/os-release; }

# service NAME: writes the unit that runs the kubelet, with the [Service] lines on standard input.
service() {
	rm /etc/systemd/system/kubelet.service
	put "/etc/systemd/system/$1.service" <<-END
		[Unit]
		Wants=containerd.service
		After=containerd.service

		[Service]
		ExecStartPre=/bin/sh -c 'until ip route | grep -q default; do sleep 0.1; done'
		Restart=always
		$(cat)

		[Install]
		WantedBy=multi-user.target
	END
}

start() { systemctl -q enable "$@" && systemctl start --no-block "$@"; }

# rancher PRODUCT ROLE UNIT: k3s or RKE2, which runs containerd itself and copies the defaults into place at each start.
rancher() {
	systemctl -q mask --now containerd
	AGENT=/var/lib/rancher/$1/agent
	mkdir -p "$AGENT"/{etc/kubelet.conf.d,pod-manifests,logs}
	move /var/lib/kubelet/kubeconfig "$AGENT/kubelet.kubeconfig"
	move /etc/kubernetes/kubelet-ca.crt "$AGENT/client-ca.crt"
	put "/usr/local/share/$1/defaults" <<-END
		apiVersion: kubelet.config.k8s.io/v1beta1
		kind: KubeletConfiguration
		authentication:
		  anonymous: {enabled: false}
		  webhook: {enabled: true}
		  x509: {clientCAFile: $AGENT/client-ca.crt}
		authorization: {mode: Webhook}
		cgroupDriver: systemd
		clusterDNS: [10.43.0.10]
		clusterDomain: cluster.local
		containerRuntimeEndpoint: unix:///run/k3s/containerd/containerd.sock
		evictionHard: {nodefs.available: 100Mi, imagefs.available: 100Mi, memory.available: 1Mi}
		failSwapOn: false
		healthzBindAddress: 127.0.0.1
		imageGCHighThresholdPercent: 100
		staticPodPath: $AGENT/pod-manifests
	END
	echo "node-name: $NODE" | put "/etc/rancher/$1/config.yaml"
	[[ $2 == server ]] || echo "server: https://10.77.0.1" >>"/etc/rancher/$1/config.yaml"
	rename_host "$1-host"
	rm -r /etc/kubernetes /etc/openshift
	echo "--config-dir=$AGENT/etc/kubelet.conf.d --kubeconfig=$AGENT/kubelet.kubeconfig" \
		"--hostname-override=$NODE --read-only-port=0 $LAB_FLAGS" >"/usr/local/share/$1/flags"
	put "/usr/local/bin/$1" 755 <"${0%/*}/rancher-launcher.sh"
	service "$3" <<-END
		Type=notify
		NotifyAccess=all
		KillMode=process
		Delegate=yes
		TimeoutStartSec=0
		RestartSec=5
		ExecStart=/usr/local/bin/$1 $2
	END
	start "$3"
}

# foreign_kubelet UNIT CONFIG KUBECONFIG: a kubelet whose files another program owns.
foreign_kubelet() {
	move /etc/kubernetes/kubelet.conf "$2"
	move /var/lib/kubelet/kubeconfig "$3"
	rm -r /etc/openshift
	service "$1" <<<"ExecStart=/opt/k8s/kubelet --config $2 --kubeconfig $3 --container-runtime-endpoint=$RUNTIME $LAB_FLAGS"
	start "$1"
}
