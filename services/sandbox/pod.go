package sandbox

// SeedFlag is the only argument of the reins-node in a pod's init container. That copies itself to Program, makes
// a key in KeyFile, and leaves the public half in PublicKeyFile, from where the kubelet puts it in the pod's status.
const SeedFlag = "--seed-sandbox"

// Paths in a pod. KeyFile is in memory, and gone before any command runs.
const (
	KeyFile       = HostScratch + "/key"
	PublicKeyFile = "/dev/termination-log"
)

// The variables that tell a pod's host what it needs. None holds a secret.
const (
	// PodVariable has the Credential without ID, key and certificate, as JSON in base64.
	PodVariable = "REINS_POD"
	// PodNameVariable is also the sandbox's id.
	PodNameVariable = "REINS_POD_NAME"
	// PodGatewayVariable is IP:PORT.
	PodGatewayVariable = "REINS_POD_GATEWAY"
)
