package daemon

import (
	"cmp"
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/grpc/grpclog"
)

var (
	logLevel  = cmp.Or(os.Getenv("REINS_LOG_LEVEL"), "info")
	logFormat = cmp.Or(os.Getenv("REINS_LOG_FORMAT"), "text")
)

func logsJSON() bool { return strings.EqualFold(logFormat, "json") }

func (s Service) logger(level hclog.Level) hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{Name: string(s), Level: level, JSONFormat: logsJSON()})
}

// captureLogs makes what libraries print JSON too. It must come before any use of gRPC.
func (s Service) captureLogs() error {
	if !logsJSON() {
		if !strings.EqualFold(logFormat, "text") {
			return fmt.Errorf("unknown log format %q: use text or json", logFormat)
		}
		return nil
	}
	own := s.logger(hclog.LevelFromString(logLevel))
	at := func(log hclog.Logger, level hclog.Level) io.Writer {
		return log.StandardWriter(&hclog.StandardLoggerOptions{ForceLevel: level})
	}
	log.SetFlags(0)
	log.SetOutput(at(own, hclog.Warn))
	grpclog.SetLoggerV2(grpclog.NewLoggerV2(io.Discard, io.Discard, at(own.Named("grpc"), hclog.Error)))
	return nil
}

// Say prints a message for whoever started the service, at any log level.
func (s Service) Say(level hclog.Level, message string) {
	if logsJSON() {
		s.logger(level).Log(level, message)
	} else {
		fmt.Fprintf(os.Stderr, "%s: %s\n", s, message)
	}
}
