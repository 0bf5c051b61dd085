//go:build k8s

package k8s

import (
	"fmt"
	"strings"
)

// inMemory is the values for a test that needs no state to outlive a pod.
const inMemory = `{gateway: {persistence: {enabled: false}}, approver: {persistence: {enabled: false}}}`

// postgres starts a database with a user for each service, and returns the values that choose it.
func (r *release) postgres() string {
	r.t.Helper()
	image, err := postgresImage()
	r.must(err)
	r.apply(`
{apiVersion: v1, kind: Service, metadata: {name: postgres, labels: {test: postgres}}, spec: {selector: {test: postgres}, ports: [{port: 5432}]}}
---
apiVersion: v1
kind: Secret
metadata: {name: database, labels: {test: postgres}}
stringData: {gateway: "postgres://gateway:one@postgres/postgres?sslmode=disable&connect_timeout=60", approver: "postgres://approver:two@postgres/postgres?sslmode=disable&connect_timeout=60"}`)
	// While /tmp/stopped exists, a server that has exited stays down.
	r.startPod("postgres", image, postgresUser, `
export PGDATA=/tmp/data
initdb --no-locale --no-sync -E UTF8
echo 'host all all all scram-sha-256' >> $PGDATA/pg_hba.conf
echo "CREATE USER gateway PASSWORD 'one'; CREATE USER approver PASSWORD 'two'; GRANT CREATE ON DATABASE postgres TO gateway, approver" | postgres --single postgres
while :; do [ -e /tmp/stopped ] || postgres -h '*' -k /tmp -F || :; sleep 0.2; done`,
		// Without a request, it would starve whenever the other pods are busy.
		"resources: {requests: {cpu: 250m}}, readinessProbe: {tcpSocket: {port: 5432}, periodSeconds: 1}")
	return "postgresql: {existingSecret: database}"
}

// stopPostgres stops the database until start is called.
func (r *release) stopPostgres() (start func()) {
	r.t.Helper()
	r.kubectl("exec", "postgres", "--", "sh", "-ec", "touch /tmp/stopped; kill -INT $(head -1 /tmp/data/postmaster.pid); while [ -e /tmp/data/postmaster.pid ]; do sleep 0.1; done")
	return func() { r.kubectl("exec", "postgres", "--", "rm", "/tmp/stopped") }
}

// volumes makes sure that claims of these names get a volume. A cluster without a default StorageClass must have one machine.
func (r *release) volumes(claims ...string) {
	r.t.Helper()
	if strings.Contains(r.kubectl("get", "storageclass"), "(default)") {
		return
	}
	helpers, root := r.namespace+"-volumes", "/var/lib/"+r.namespace
	r.newNamespace(helpers, "privileged")
	r.apply(`
apiVersion: v1
kind: Pod
metadata: {name: folders, namespace: %s}
spec:
  volumes: [{name: root, hostPath: {path: %s, type: DirectoryOrCreate}}]
  containers:
    - name: main
      image: %q
      securityContext: {runAsUser: 0}
      command: [sh, -ec, "cd /volumes; mkdir -m 777 %s; trap 'rm -r /volumes/*; exit' TERM; sleep 86400 & wait"]
      volumeMounts: [{name: root, mountPath: /volumes}]`, helpers, root, r.image, strings.Join(claims, " "))
	r.kubectl("wait", "-n", helpers, "--for=condition=Ready", "pod/folders", "--timeout", patience.String())
	for _, claim := range claims {
		name := fmt.Sprint(r.namespace, "-", claim)
		r.apply(`
apiVersion: v1
kind: PersistentVolume
metadata: {name: %s}
spec: {capacity: {storage: 100Gi}, accessModes: [ReadWriteOnce], hostPath: {path: %s/%s, type: Directory}, claimRef: {namespace: %s, name: %[3]s}}`,
			name, root, claim, r.namespace)
		r.deleteAtEnd("persistentvolume", name)
	}
}
