package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/home"
)

// manyRules times commands under an allowlist, beside the same in mode full and on the floor. Each side has its own stack.
func manyRules(count int, commands ...string) measure {
	return func(ctx context.Context, full *rig) (rows []row, err error) {
		err = withRig(full.options, func(listed *rig) error {
			var rules strings.Builder
			for i := range count / 4 {
				fmt.Fprintf(&rules, `"tool%d", "/opt/pkg%[1]d/**/bin/*", {pattern: "git", argPattern: "^sub%[1]d\\b"}, {pattern: "/usr/bin/prog%[1]d", args: ["a"]},`+"\n", i)
			}
			document := `{version: 1, defaults: {security: "allowlist"}, agents: {main: {allowlist: [` + rules.String() + `"uname", {pattern: "git", argPattern: "^--version$"}]}}}`
			if err := errors.Join(os.WriteFile(filepath.Join(listed.Home, "exec-approvals.json"), []byte(document), 0o600), listed.start(ctx)); err != nil {
				return err
			}
			for _, command := range commands {
				j, err := newJob(full, command, content{})
				if err != nil {
					return err
				}
				taken, err := interleave(ctx, full.few(50), full.few(1000),
					func(int) error { return viaRun(ctx, listed, "", j) }, func(int) error { return viaRun(ctx, full, "", j) }, func(int) error { return viaBash(ctx, full, "", j) })
				if err != nil {
					return err
				}
				added := milliseconds(taken[0].percentile(50) - taken[1].percentile(50))
				rows = append(rows, row{"gRPC Run", command + ": added to p50, ms", []float64{added}, []float64{milliseconds(taken[2].percentile(50))}})
			}
			return nil
		})
		return rows, err
	}
}

// decisionToStart times an approval from sending the decision until the caller hears that the command runs.
func decisionToStart(ctx context.Context, r *rig) ([]row, error) {
	approver, err := client.LocalApprover(ctx, client.Options{Home: home.Dir(r.Home), NoStart: true})
	if err != nil {
		return nil, err
	}
	defer approver.Close()
	var taken timings
	for range r.few(200) {
		var decided time.Time
		var decideErr error
		run, err := r.grpc.Stream(ctx, &pb.ExecRequest{Command: "uname", Ask: "always"}, client.Stdio{
			Pending: func(run *pb.Run) {
				decided = time.Now()
				_, decideErr = approver.Decide(ctx, &pb.DecideRequest{Id: run.ApprovalId, Resolution: &pb.Resolution{Decision: pb.Decision_DECISION_ALLOW_ONCE}})
			},
			Started: func(*pb.Run) { taken = append(taken, time.Since(decided)) },
		})
		if err := errors.Join(err, decideErr); err != nil {
			return nil, err
		} else if run.ApprovalId == "" || run.ExitCode == nil {
			return nil, fmt.Errorf("it did not ask and then run: %v", run)
		}
	}
	return []row{{through: "gRPC Decide", measure: percentiles.measure, figures: percentiles.figures(taken)}}, nil
}
