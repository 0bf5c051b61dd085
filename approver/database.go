package approver

import (
	"context"
	"errors"

	"github.com/reins/reins/approver/schema"
	"github.com/reins/reins/approver/standby"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/store"
)

func database(instance *daemon.Instance) store.Service {
	return store.Service{Name: "approver", Home: instance.Home, Migrations: schema.Migrations, Erasing: true, Certain: true, Log: instance.Log, Waiting: instance.AnnounceWait}
}

// Database returns the approver's, for what is done in place of serving.
func Database(instance *daemon.Instance) daemon.Database { return database(instance) }

// openActive returns the database once this process is the one that decides, or nil if ctx ends first.
func openActive(ctx context.Context, instance *daemon.Instance, settings *config.Config) (*store.DB, error) {
	silence := settings.Gateway.ReplicaSilence
	host, err := home.ReplicaAddress()
	if err != nil {
		return nil, err
	} else if host == "" {
		return database(instance).Open(ctx, "", silence)
	}
	listens := []string{settings.Approver.GRPCListen}
	if web := settings.Approver.Console.Listen; web != "" {
		listens = append(listens, web)
	}
	address, err := standby.Address(host, listens)
	if err != nil {
		return nil, err
	}
	db, err := database(instance).Open(ctx, address, silence)
	if err != nil {
		return nil, err
	}
	waiting, stop := db.Serving(ctx)
	defer stop()
	announce := func() error { return instance.Announce(daemon.Info{GRPC: listens[0]}) }
	if err := standby.Await(waiting, db.Replica(), listens, announce, instance.Log); ctx.Err() != nil {
		return nil, db.Close()
	} else if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}
