package service

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"
	"golang.org/x/sys/windows/svc"
	"golang.org/x/sys/windows/svc/mgr"
)

// controlManager runs the node as the user who installs it.
type controlManager struct{}

// Native returns the manager for this system and user.
func Native() (Manager, error) { return controlManager{}, nil }

func commandLine(d Definition) string { return `"` + d.Program + `" --` + Flag }

func (controlManager) Render(d Definition) (string, error) {
	user, err := currentAccount()
	return fmt.Sprintf("Service: %s\nAccount: %s\nCommand: %s\nStart: automatic, and %d s after a failure\nLog: %s\nEnvironment:\n  %s\n",
		name, user.name, commandLine(d), restartSeconds, logFile(d.Home), strings.Join(d.Env, "\n  ")), err
}

func connect() (*mgr.Mgr, error) {
	manager, err := mgr.Connect()
	if errors.Is(err, windows.ERROR_ACCESS_DENIED) {
		err = errors.New("only an administrator may change services: use a terminal opened with \"Run as administrator\"")
	}
	return manager, err
}

func (controlManager) Install(ctx context.Context, d Definition) (string, error) {
	user, err := currentAccount()
	if err != nil {
		return "", err
	}
	manager, err := connect()
	if err != nil {
		return "", err
	}
	defer func() { _ = manager.Disconnect() }()
	password, err := user.askPassword()
	if err != nil {
		return "", err
	} else if err := user.allowServiceLogon(); err != nil {
		return "", fmt.Errorf("letting %s log on as a service: %w", user.name, err)
	}
	config := mgr.Config{
		ServiceType: windows.SERVICE_WIN32_OWN_PROCESS, StartType: mgr.StartAutomatic, ErrorControl: mgr.ErrorNormal,
		DisplayName: "Reins node", Description: description, BinaryPathName: commandLine(d), ServiceStartName: user.name, Password: password,
	}
	installed, err := manager.OpenService(name)
	if errors.Is(err, windows.ERROR_SERVICE_DOES_NOT_EXIST) {
		installed, err = manager.CreateService(name, d.Program, config, "--"+Flag)
	}
	if err != nil {
		return "", err
	}
	defer installed.Close()
	if err := stop(ctx, installed); err != nil {
		return "", err
	}
	restart := []mgr.RecoveryAction{{Type: mgr.ServiceRestart, Delay: restartSeconds * time.Second}}
	err = errors.Join(installed.UpdateConfig(config), setEnvironment(d.Env),
		installed.SetRecoveryActions(restart, uint32(time.Hour.Seconds())), installed.SetRecoveryActionsOnNonCrashFailures(true))
	if err == nil {
		err = installed.Start()
	}
	if errors.Is(err, windows.ERROR_SERVICE_LOGON_FAILED) {
		return "", fmt.Errorf("the service can't log on as %s: install it again with that account's password, not its PIN", user.name)
	} else if err != nil {
		return "", fmt.Errorf("the service %s is registered, but not running: %w", name, err)
	}
	return fmt.Sprintf("Installed and started the service %s.\nIts log: %s\nIt starts at boot. Commands run as %s, with administrator rights.", name, logFile(d.Home), user.name), nil
}

func setEnvironment(pairs []string) error {
	key, err := registry.OpenKey(registry.LOCAL_MACHINE, `SYSTEM\CurrentControlSet\Services\`+name, registry.SET_VALUE)
	if err != nil {
		return err
	}
	defer key.Close()
	return key.SetStringsValue("Environment", pairs)
}

// stop returns once the service has stopped.
func stop(ctx context.Context, installed *mgr.Service) error {
	ctx, cancel := context.WithTimeout(ctx, stopSeconds*time.Second)
	defer cancel()
	for {
		status, err := installed.Query()
		if err != nil || status.State == svc.Stopped {
			return err
		} else if status.State == svc.Running {
			_, err = installed.Control(svc.Stop)
		}
		select {
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
			return errors.Join(fmt.Errorf("the service %s has not stopped", name), err)
		}
	}
}

func (controlManager) Uninstall(ctx context.Context) (string, error) {
	manager, err := connect()
	if err != nil {
		return "", err
	}
	defer func() { _ = manager.Disconnect() }()
	installed, err := manager.OpenService(name)
	if errors.Is(err, windows.ERROR_SERVICE_DOES_NOT_EXIST) {
		return notInstalled, nil
	} else if err != nil {
		return "", err
	}
	defer installed.Close()
	if err := stop(ctx, installed); err != nil {
		return "", err
	}
	return "Stopped and removed the service " + name + ".", installed.Delete()
}
