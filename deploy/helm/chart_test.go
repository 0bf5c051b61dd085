// Package helm tests what the chart renders. deploy/k8s tests what it does.
package helm

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/reins/reins/deploy/harness"
	"github.com/reins/reins/services/config"
)

type container struct {
	Name            string
	Resources       struct{ Requests, Limits map[string]string }
	SecurityContext struct {
		ReadOnlyRootFilesystem   bool  `yaml:"readOnlyRootFilesystem"`
		AllowPrivilegeEscalation *bool `yaml:"allowPrivilegeEscalation"`
		Capabilities             struct{ Drop []string }
	} `yaml:"securityContext"`
	VolumeMounts []struct{ Name string } `yaml:"volumeMounts"`
}

type volume struct {
	Name      string
	Projected struct {
		Sources []struct {
			Secret *struct {
				Name  string
				Items []struct{ Key string }
			}
		}
	}
}

type pod struct {
	SecurityContext struct {
		RunAsNonRoot bool `yaml:"runAsNonRoot"`
	} `yaml:"securityContext"`
	Automount      *bool       `yaml:"automountServiceAccountToken"`
	InitContainers []container `yaml:"initContainers"`
	Containers     []container
	Volumes        []volume
}

// object has the fields that tests look at, of any kind.
type object struct {
	Kind     string
	Metadata struct{ Name string }
	Data     map[string]string
	Spec     struct {
		Strategy struct{ Type string }
		Template struct {
			Metadata struct{ Annotations map[string]string }
			Spec     pod
		}
	}
}

// helm runs a command on the chart, with values in YAML.
func helm(t *testing.T, values string, args ...string) (string, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "values.yaml")
	if err := os.WriteFile(path, []byte(values), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(harness.Need(t, "helm"), append(args, "./reins", "--kube-version=1.30.0", "-f", path)...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+path+".none")
	output, err := cmd.CombinedOutput()
	return string(output), err
}

// render returns the objects of a release named reins, by KIND/NAME.
func render(t *testing.T, values string) map[string]object {
	t.Helper()
	text, err := helm(t, values, "template", "reins")
	if err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	objects := map[string]object{}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var next object
		if err := decoder.Decode(&next); errors.Is(err, io.EOF) {
			return objects
		} else if err != nil {
			t.Fatal(err)
		}
		objects[next.Kind+"/"+next.Metadata.Name] = next
	}
}

const replicated = "{postgresql: {existingSecret: db}, gateway: {replicas: 3}, approver: {replicas: 2}}"

var setups = []struct {
	name, values string
	// has and lacks name objects.
	has, lacks string
	strategy   string
}{
	{"default", "", "PersistentVolumeClaim/reins-gateway NetworkPolicy/reins-approver Role/reins-prepare Namespace/default-reins-sandboxes NetworkPolicy/reins-sandboxes", "PodDisruptionBudget/reins-gateway", "Recreate"},
	{"replicas", replicated, "PodDisruptionBudget/reins-gateway PodDisruptionBudget/reins-approver", "PersistentVolumeClaim/reins-gateway", "RollingUpdate"},
	{"pools", "{agents: {a: {serviceAccounts: [x, y/z], mode: ask, denylist: [rm], sandbox: {image: i}}}, pools: {b: {replicas: 2, labels: {k: v}}, e: {kind: DaemonSet}}}",
		"Deployment/reins-pool-b PodDisruptionBudget/reins-pool-b DaemonSet/reins-pool-e NetworkPolicy/reins-pool-e ClusterRole/default:reins-token-review", "PodDisruptionBudget/reins-pool-e", "Recreate"},
	{"host", "{postgresql: {existingSecret: db}, gateway: {host: {enabled: true}}}", "", "", "Recreate"},
	{"move", "postgresql: {existingSecret: db, moveFromVolumes: true}", "PersistentVolumeClaim/reins-approver", "", "Recreate"},
	{"ingress", "{console: {url: 'https://example.com/reins', ingress: {enabled: true}}, gateway: {http: {behindTlsProxy: true}}}", "Ingress/reins-console", "", "Recreate"},
	{"cert-manager", "{ca: {issuerRef: {name: own}}, console: {url: 'https://example.com', tlsSecret: web}, gateway: {http: {tlsSecret: web}}}", "Certificate/reins-ca", "", "Recreate"},
	{"own keys", "{ca: {existingSecret: a}, gateway: {identitySecret: b}, approver: {identitySecret: c}, networkPolicy: {enabled: false}}", "", "Role/reins-prepare NetworkPolicy/reins-gateway", "Recreate"},
}

func TestEachSetupIsRestrictedAndLoads(t *testing.T) {
	for _, setup := range setups {
		t.Run(setup.name, func(t *testing.T) {
			if output, err := helm(t, setup.values, "lint", "--strict"); err != nil {
				t.Errorf("%v: %s", err, output)
			}
			objects := render(t, setup.values)
			for name := range strings.FieldsSeq(setup.has + " " + setup.lacks) {
				if _, has := objects[name]; has != slices.Contains(strings.Fields(setup.has), name) {
					t.Errorf("%s is there: %v", name, has)
				}
			}
			if got := objects["Deployment/reins-gateway"].Spec.Strategy.Type; got != setup.strategy {
				t.Errorf("the gateway's strategy is %q", got)
			}
			files := objects["ConfigMap/reins-config"].Data
			_, configErr := config.Parse("/state", []byte(files[config.FileName]))
			if _, err := config.ParseApprovals([]byte(files[config.ApprovalsFileName])); err != nil || configErr != nil {
				t.Error(err, configErr)
			}
			for name, object := range objects {
				checkRestricted(t, name, object.Spec.Template.Spec)
			}
		})
	}
}

func checkRestricted(t *testing.T, name string, pod pod) {
	t.Helper()
	off := func(setting *bool) bool { return setting != nil && !*setting }
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		own := c.SecurityContext
		if !pod.SecurityContext.RunAsNonRoot || !off(pod.Automount) || !own.ReadOnlyRootFilesystem || !off(own.AllowPrivilegeEscalation) || !slices.Contains(own.Capabilities.Drop, "ALL") {
			t.Errorf("%s of %s is not restricted", c.Name, name)
		}
		if c.Resources.Requests["memory"] == "" || c.Resources.Limits["memory"] == "" {
			t.Errorf("%s of %s has no requests or limits", c.Name, name)
		}
	}
}

func TestEachContainerHasOnlyItsOwnKeys(t *testing.T) {
	objects, got := render(t, "gateway: {host: {enabled: true}}"), map[string]string{}
	for _, name := range []string{"Deployment/reins-gateway", "Deployment/reins-approver"} {
		pod := objects[name].Spec.Template.Spec
		for _, c := range pod.Containers {
			for _, mount := range c.VolumeMounts {
				mounted := pod.Volumes[slices.IndexFunc(pod.Volumes, func(v volume) bool { return v.Name == mount.Name })]
				for _, source := range mounted.Projected.Sources {
					if source.Secret == nil {
						continue
					} else if len(source.Secret.Items) == 0 {
						got[c.Name] += source.Secret.Name + "/* "
					}
					for _, item := range source.Secret.Items {
						if strings.HasSuffix(item.Key, ".key") {
							got[c.Name] += source.Secret.Name + "/" + item.Key + " "
						}
					}
				}
			}
		}
	}
	for name, want := range map[string]string{"gateway": "reins-ca/tls.key reins-gateway/request-hash.key ", "host": "reins-gateway/node.key ", "approver": "reins-approver/* "} {
		if got[name] != want {
			t.Errorf("the %s has %q, want %q", name, got[name], want)
		}
	}
}

func TestSettingsPassThroughWithoutARestart(t *testing.T) {
	before := render(t, "")
	after := render(t, `{config: {limits: {hostOutputBytes: 8589934592}, tools: {exec: {timeoutSeconds: 0}}}, rules: {agents: {main: {allowlist: [{pattern: git, argPattern: '^log\b <"{{'}]}}}}`)
	files := after["ConfigMap/reins-config"].Data
	if settings, err := config.Parse("/state", []byte(files[config.FileName])); err != nil || settings.Limits.HostOutputBytes != 8<<30 || settings.Agent("main").Exec.Timeout != 0 {
		t.Errorf("%v in %s", err, files[config.FileName])
	}
	if rules, err := config.ParseApprovals([]byte(files[config.ApprovalsFileName])); err != nil || rules.Agents["main"].Allowlist[0].ArgPattern != `^log\b <"{{` {
		t.Errorf("%v in %s", err, files[config.ApprovalsFileName])
	}
	mark := func(objects map[string]object) string {
		return objects["Deployment/reins-approver"].Spec.Template.Metadata.Annotations["reins/config"]
	}
	if mark(before) != mark(after) {
		t.Error("pods restart for settings that they reload")
	}
	for _, readOnce := range []string{"config: {approver: {sessionSeconds: 60}}", "config: {gateway: {replicaSilenceSeconds: 9}}"} {
		if mark(before) == mark(render(t, readOnce)) {
			t.Errorf("the approver does not restart for %s", readOnce)
		}
	}
}

func TestWrongValuesAreRefusedWithTheirKey(t *testing.T) {
	for values, key := range map[string]string{
		"sandboxes: {namespace: default}":               "sandboxes.namespace",
		"gatway: {}":                                    "gatway",
		"gateway: {replica: 2}":                         "replica",
		"gateway: {replicas: two}":                      "replicas",
		"gateway: {replicas: 2}":                        "gateway.replicas is above 1, which needs PostgreSQL",
		"approver: {replicas: 2}":                       "approver.replicas is above 1, which needs PostgreSQL",
		"approver: {persistence: {size: lots}}":         "size",
		"console: {url: 'http://example.com'}":          "url",
		"console: {url: 'https://example.com'}":         "console.url needs TLS",
		"console: {ingress: {enabled: true}}":           "console.url",
		"config: {gateway: {httpListen: ':80'}}":        "config.gateway.httpListen",
		"podSecurityContext: {runAsUser: 0}":            "runAsUser",
		"gateway: {identitySecret: own}":                "approver.identitySecret",
		"ca: {existingSecret: a, issuerRef: {name: b}}": "ca.issuerRef",
		"postgresql: {moveFromVolumes: true}":           "postgresql.existingSecret",
		"{postgresql: {existingSecret: a}, gateway: {replicas: 2, host: {enabled: true}}}": "gateway.host.enabled",
	} {
		if output, err := helm(t, values, "template", "reins"); err == nil || !strings.Contains(output, key) {
			t.Errorf("%s: want a refusal with %q, got %v: %.300s", values, key, err, output)
		}
	}
}
