package harness

import (
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
)

// AccountToken is what a gateway shows to the server of ServeKubernetes.
const AccountToken = "the-gateway"

// ServeKubernetes serves an API over TLS until the test ends, and returns the variables that make it a gateway's cluster.
func ServeKubernetes(t *testing.T, api http.Handler) (env []string) {
	t.Helper()
	dir, server := t.TempDir(), httptest.NewTLSServer(api)
	t.Cleanup(server.Close)
	for name, content := range map[string][]byte{
		"token": []byte(AccountToken), "namespace": []byte("reins"), "ca.crt": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	host, port, _ := net.SplitHostPort(server.Listener.Addr().String())
	return []string{"KUBERNETES_SERVICE_HOST=" + host, "KUBERNETES_SERVICE_PORT=" + port, "REINS_KUBE_ACCOUNT_DIR=" + dir}
}
