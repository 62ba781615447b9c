#!/bin/bash
# SPDX-License-Identifier: MIT
# Applies the manifests to an API server of its own, on loopback, with no kubelet. Runs at the top
# of the tree. KUBE_PORT and the two after it must be free.
# shellcheck source=tests/install/lib.sh disable=SC2317 # check() calls them
. "$(dirname "$0")/lib.sh"

for program in etcd kube-apiserver kubectl openssl; do
	command -v $program >/dev/null || { echo "$0: needs $program" >&2 && exit 1; }
done
port=${KUBE_PORT:-26443}
store=http://127.0.0.1:$((port + 1))
scratch=$(mktemp -d) || exit
trap 'kill -KILL $(jobs -p); wait 2>/dev/null; rm -r "$scratch"' EXIT
for file in tools/packaging/cluster/*.yaml; do
	sed 's|@PREFIX@|/usr|g' "$file" >"$scratch/${file##*/}"
done
cd "$scratch" || exit

token=$(openssl rand -hex 16)
echo "$token,admin,1,system:masters" >tokens
openssl genrsa -out key 2048 2>/dev/null
etcd --data-dir store --listen-client-urls "$store" --advertise-client-urls "$store" \
	--listen-peer-urls "http://127.0.0.1:$((port + 2))" &>etcd.log &
kube-apiserver --etcd-servers "$store" --bind-address 127.0.0.1 --secure-port "$port" \
	--advertise-address 127.0.0.1 --endpoint-reconciler-type none --cert-dir . \
	--token-auth-file tokens --authorization-mode RBAC --service-account-issuer check \
	--service-account-key-file key --service-account-signing-key-file key &>server.log &

kube() {
	kubectl --kubeconfig /dev/null --cache-dir cache --server "https://127.0.0.1:$port" \
		--certificate-authority apiserver.crt --token "$token" "$@"
}

the_server_starts() {
	eventually kube get --raw /readyz || { tail etcd.log server.log && false; }
	eventually kube get namespace default kube-system
}

# shellcheck disable=SC2016 # kubectl expands it
the_manuals_commands_work() {
	kube create -f - <<<'{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "first"}}'
	eval "$(sample containers.md 'kubectl label' | sed 's/^kubectl/kube/; s/NODE/first/; s|/usr/share/gpuplex/||')"
	says first kube get nodes -l "$(kube get -f device-plugin.yaml \
		-o go-template='{{range $k, $v := .spec.template.spec.nodeSelector}}{{$k}}={{$v}}{{end}}')"
}

it_admits_the_plugin() {
	kube apply --validate=strict --warnings-as-errors -f device-plugin.yaml
}

it_admits_the_pod_as_restricted() {
	kube create serviceaccount default
	kube label namespace default pod-security.kubernetes.io/enforce=restricted
	kube apply --validate=strict --warnings-as-errors -f pod.yaml
}

check the_server_starts it_admits_the_plugin it_admits_the_pod_as_restricted the_manuals_commands_work
finish
