#!/usr/bin/env bash
# Stands in for the programs k3s and rke2, by the name that it is installed under.
set -u
product=${0##*/}
agent=/var/lib/rancher/$product/agent
socket=/run/k3s/containerd/containerd.sock
[[ $1 == server || $1 == agent ]] || exec echo "$product version $(/opt/k8s/kubelet --version | cut -d' ' -f2) (lab)"
read -ra flags <"/usr/local/share/$product/flags"
systemd=$NOTIFY_SOCKET
unset NOTIFY_SOCKET

# Its children die with it, however it ends.
tied=(setpriv --pdeathsig KILL)
finish() { jobs -p | xargs -r kill -KILL; wait; exit "$1"; } 2>/dev/null
trap 'finish 0' TERM
pause() { sleep "$1" & wait $!; }
ready() { NOTIFY_SOCKET=$systemd systemd-notify --ready; }

# An agent starts nothing until a server answers.
while [[ $1 == agent ]] && ! curl -ksm 2 -o /dev/null "$(sed -n 's/^server: //p' "/etc/rancher/$product/config.yaml")"; do
	echo 'level=error msg="failed to get CA certs"'
	pause 2
done

"${tied[@]}" containerd --address $socket >>"$agent/logs/containerd.log" 2>&1 &
until [[ -S $socket ]] && ctr --address $socket --connect-timeout 200ms version &>/dev/null; do pause 0.1; done
ln -sf $socket /run/containerd/containerd.sock # for `lab load-image`
cp "/usr/local/share/$product/defaults" "$agent/etc/kubelet.conf.d/00-$product-defaults.conf"
ready

if [[ $product == k3s ]]; then
	"${tied[@]}" /usr/local/share/k3s/k3s-server "${flags[@]}" &
	wait $!
	# A panic is fatal, and any other error of the kubelet's asks for an orderly shutdown.
	finish $(($? == 2))
fi
while :; do
	PATH=/var/lib/rancher/rke2/bin:$PATH "${tied[@]}" kubelet --volume-plugin-dir=/var/lib/kubelet/volumeplugins \
		--file-check-frequency=5s --sync-frequency=30s "${flags[@]}" >>"$agent/logs/kubelet.log" 2>&1 &
	wait $!
	echo "Kubelet exited: exit status $?"
	pause 5
done
