package sandboxes

import "github.com/reins/reins/services/config"

// guardedDirs are the paths inside whose disks are the machine's. A pod's are the kubelet's to guard.
func (s spec) guardedDirs() (dirs []string) {
	if s.backend == config.BackendKubernetes {
		return nil
	}
	for _, mount := range s.mounts {
		if mount.Writable {
			dirs = append(dirs, mount.Target)
		}
	}
	if s.container.WritableRoot {
		dirs = append(dirs, "/")
	}
	return dirs
}
