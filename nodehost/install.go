package nodehost

import (
	"context"
	"errors"
	"fmt"

	"github.com/reins/reins/nodehost/service"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/home"
)

// install joins first, so that the service needs neither the code nor any other flag.
func (f flags) install(ctx context.Context, dir home.Dir) error {
	manager, err := service.Native()
	if err != nil {
		return err
	}
	definition, err := service.Describe(dir)
	if err != nil {
		return err
	}
	// What can't be rendered must not use up a code.
	text, err := manager.Render(definition)
	if err != nil {
		return err
	} else if f.print {
		fmt.Print(text)
		return nil
	}
	if err := dir.Create(); err != nil {
		return err
	} else if _, err := f.membership(ctx, dir); err != nil {
		return err
	}
	report, err := manager.Install(ctx, definition)
	if err != nil {
		return errors.Join(err, errors.New("this machine has joined, so the next try needs no code"))
	}
	fmt.Println(report)
	return nil
}

func uninstall(ctx context.Context, dir home.Dir) error {
	manager, err := service.Native()
	if err != nil {
		return err
	}
	report, err := manager.Uninstall(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("%s\nNothing in %s is removed. To end a membership, run `reins nodes revoke NAME` on the gateway.\n", report, dir)
	if daemon.Node.Running(dir) {
		fmt.Println("A reins-node that was started in another way is still running.")
	}
	return nil
}
