package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/sandbox"
)

// contained is sandboxed for the Docker engine at DOCKER_HOST.
func contained(ctx context.Context, r *rig) (rows []row, err error) {
	if os.Getenv("DOCKER_HOST") == "" {
		return []row{{measure: "needs DOCKER_HOST"}}, nil
	}
	image, err := r.MakeImage("docker", "bash", "uname")
	if err != nil {
		return nil, err
	}
	defer func() {
		_, down := r.Reins("down")
		err = errors.Join(err, down, exec.Command("docker", "rmi", image).Run())
	}()
	return compareSandbox(ctx, r, fmt.Sprintf(`backend: "docker", docker: {image: %q}`, image), "docker exec", func() []string {
		return []string{"docker", "exec", sandbox.List(home.Dir(r.Home))[0].Container.Name, "bash"}
	})
}
