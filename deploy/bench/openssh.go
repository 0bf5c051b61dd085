package main

import (
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
)

const sshdPath = "/usr/sbin/sshd"

var errNoOpenSSH = errors.New("OpenSSH is left out: it needs " + sshdPath + " and ssh (on Debian, openssh-server and openssh-client)")

// openSSH is the peer: this machine's sshd on a loopback port, with throwaway
// keys, and two connections to it that stay open. Ciphers are the defaults.
type openSSH struct {
	dir, ssh string
	listener net.Listener
	client   *ssh.Client
	master   *exec.Cmd
	servers  sync.WaitGroup
}

func findOpenSSH() (sshPath string, err error) {
	_, errServer := exec.LookPath(sshdPath)
	if sshPath, err = exec.LookPath("ssh"); err != nil || errServer != nil {
		return "", errNoOpenSSH
	}
	return sshPath, nil
}

// startOpenSSH sets r.ssh, unless OpenSSH is not installed.
func (r *rig) startOpenSSH(ctx context.Context) error {
	program, missing := findOpenSSH()
	if r.ssh != nil || missing != nil {
		return nil //nolint:nilerr // The report says that it is left out.
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	r.ssh = &openSSH{dir: filepath.Join(r.Dir, "ssh"), ssh: program, listener: listener}
	if err := r.ssh.connect(ctx); err != nil {
		said, _ := os.ReadFile(r.ssh.path("log"))
		return fmt.Errorf("OpenSSH: %w: %s", err, said)
	}
	return nil
}

func (o *openSSH) path(name string) string { return filepath.Join(o.dir, name) }

func (o *openSSH) connect(ctx context.Context) error {
	me, err := user.Current()
	if err != nil {
		return err
	}
	key, err := o.writeFiles()
	if err != nil {
		return err
	}
	o.servers.Go(o.serve)
	o.client, err = ssh.Dial("tcp", o.listener.Addr().String(), &ssh.ClientConfig{
		User: me.Username, Auth: []ssh.AuthMethod{ssh.PublicKeys(key)}, HostKeyCallback: ssh.FixedHostKey(key.PublicKey()),
	})
	if err != nil {
		return err
	}
	master := o.command("-M", "-N", "-i", o.path("key"), "-E", o.path("log"), "peer")
	if err := master.Start(); err != nil {
		return err
	}
	o.master = master
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	for o.command("-O", "check", "peer").Run() != nil && ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
	return ctx.Err()
}

// writeFiles makes one key, for the server and the user alike, and both sides' settings.
func (o *openSSH) writeFiles() (ssh.Signer, error) {
	_, private, errKey := ed25519.GenerateKey(nil)
	encoded, errEncode := ssh.MarshalPrivateKey(private, "")
	key, errSigner := ssh.NewSignerFromKey(private)
	err := errors.Join(errKey, errEncode, errSigner, os.MkdirAll(o.path("home"), 0o700))
	if err == nil && os.Geteuid() == 0 {
		// As root sshd needs this empty folder, which its service would have made.
		err = os.MkdirAll("/run/sshd", 0o755)
	}
	if err != nil {
		return nil, err
	}
	public := string(ssh.MarshalAuthorizedKey(key.PublicKey()))
	for name, text := range map[string]string{
		"key": string(pem.EncodeToMemory(encoded)), "authorized_keys": public, "known_hosts": "peer " + public,
		// Under sshd bash reads ~/.bashrc, so the user's own would count against it.
		"sshd_config": fmt.Sprintf("HostKey %q\nAuthorizedKeysFile %q\nSetEnv %q %q LANG=C.UTF-8\n", o.path("key"), o.path("authorized_keys"), "HOME="+o.path("home"), "PATH="+os.Getenv("PATH")) +
			"AuthenticationMethods publickey\nStrictModes no\nUsePAM no\nPermitUserRC no\nDisableForwarding yes\nMaxSessions 100\nLogLevel ERROR\n",
		// Only the master is given the key, so a call that missed it fails.
		"ssh_config": fmt.Sprintf("Port %d\nControlPath %q\nUserKnownHostsFile %q\n", o.listener.Addr().(*net.TCPAddr).Port, o.path("master"), o.path("known_hosts")) +
			"HostName 127.0.0.1\nHostKeyAlias peer\nBatchMode yes\nIdentityFile none\nIdentityAgent none\n",
	} {
		err = errors.Join(err, os.WriteFile(o.path(name), []byte(text), 0o600))
	}
	return key, err
}

// serve gives each connection to an sshd, as inetd does, so that the port is never free in between.
func (o *openSSH) serve() {
	for {
		conn, err := o.listener.Accept()
		if err != nil {
			return
		}
		socket, err := conn.(*net.TCPConn).File()
		_ = conn.Close()
		if err != nil {
			return
		}
		o.servers.Go(func() {
			defer socket.Close()
			sshd := exec.Command(sshdPath, "-i", "-f", o.path("sshd_config"), "-E", o.path("log"))
			sshd.Stdin, sshd.Stdout = socket, socket
			_ = sshd.Run() // The client fails, and the log says why.
		})
	}
}

func (o *openSSH) command(args ...string) *exec.Cmd {
	return exec.Command(o.ssh, append([]string{"-F", o.path("ssh_config")}, args...)...)
}

func (o *openSSH) close() {
	_ = o.listener.Close()
	if o.client != nil {
		_ = o.client.Close()
	}
	if o.master != nil {
		_, _ = o.master.Process.Kill(), o.master.Wait()
	}
	o.servers.Wait()
}

// inWorkspace costs no process: bash still becomes the last command of a list.
func inWorkspace(r *rig, j job) string { return "cd '" + r.Workspace + "' && " + j.command }

func viaSSHClient(ctx context.Context, r *rig, _ string, j job) error {
	session, err := r.ssh.client.NewSession()
	if err != nil {
		return err
	}
	defer session.Close()
	defer context.AfterFunc(ctx, func() { _ = session.Close() })()
	output, errorOutput := &checker{want: j.want}, &checker{}
	session.Stdin, session.Stdout, session.Stderr = j.stdin.reader(), output, errorOutput
	return errors.Join(session.Run(inWorkspace(r, j)), output.result(), errorOutput.result())
}

func viaSSH(ctx context.Context, r *rig, _ string, j job) error {
	return runProcess(ctx, r.ssh.command("peer", inWorkspace(r, j)), j)
}
