// Command mkimage is `make image`.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"

	"github.com/reins/reins/deploy/image"
)

func main() {
	var recipe image.Recipe
	flag.StringVar(&recipe.Bin, "bin", "bin", "the folder of the programs, built for Linux")
	flag.StringVar(&recipe.Base, "base", "", "a base image, or its .tar (default: busybox and CA certificates from this machine)")
	flag.StringVar(&recipe.Busybox, "busybox", "busybox", "a static busybox, without -base")
	flag.StringVar(&recipe.Certificates, "certificates", "/etc/ssl/certs/ca-certificates.crt", "CA certificates, without -base")
	tag := flag.String("tag", "localhost/reins:dev", "the image's name")
	out := flag.String("out", "bin/reins-image.tar", "the tarball to write")
	push := flag.Bool("push", false, "push the image, and write no tarball")
	flag.Parse()

	ctx := context.Background()
	built, err := recipe.Build(ctx)
	if err == nil && *push {
		err, *out = image.Push(ctx, built, *tag), "its registry"
	} else if err == nil {
		err = image.Save(built, *tag, *out)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "mkimage:", err)
		os.Exit(1)
	}
	fmt.Println(*tag, "is in", *out)
}
