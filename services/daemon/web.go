package daemon

import (
	"context"
	"crypto/tls"
	"net"
	"strings"
)

// ListenWeb is Listen for HTTP, with TLS if there is a certificate. It also returns the base URL to announce.
func (i *Instance) ListenWeb(ctx context.Context, configured string, standardPort int, certFile, keyFile string) (net.Listener, string, error) {
	// Read at each handshake, so that a renewed certificate needs no restart.
	load := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		cert, err := tls.LoadX509KeyPair(certFile, keyFile)
		return &cert, err
	}
	if _, err := load(nil); certFile != "" && err != nil {
		return nil, "", err
	}
	_, remembered, _ := strings.Cut(i.Previous.HTTP, "://")
	listener, err := i.Listen(ctx, configured, remembered, standardPort)
	if err != nil {
		return nil, "", err
	} else if certFile == "" {
		return listener, "http://" + DialAddress(listener), nil
	}
	// With HTTP/2, a browser's live streams don't use up its six connections.
	config := &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: load, NextProtos: []string{"h2", "http/1.1"}}
	return tls.NewListener(listener, config), "https://" + DialAddress(listener), nil
}
