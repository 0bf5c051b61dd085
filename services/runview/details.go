package runview

import (
	"encoding/json"
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
)

// Details is a run in JSON, without its output.
type Details struct {
	Status          string   `json:"status"`
	RunID           string   `json:"runId"`
	SessionID       string   `json:"sessionId,omitempty"`
	ApprovalID      string   `json:"approvalId,omitempty"`
	DenyReason      string   `json:"denyReason,omitempty"`
	Title           string   `json:"title,omitempty"`
	Host            string   `json:"host"`
	NodeID          string   `json:"nodeId,omitempty"`
	NodeName        string   `json:"nodeName,omitempty"`
	Cwd             string   `json:"cwd"`
	Pid             int32    `json:"pid,omitempty"`
	DurationMs      int64    `json:"durationMs"`
	Deadline        string   `json:"deadline,omitempty"`
	ExitCode        *int32   `json:"exitCode"`
	ExitSignal      *string  `json:"exitSignal"`
	ExitReason      *string  `json:"exitReason"`
	TimedOut        bool     `json:"timedOut"`
	TotalBytes      int64    `json:"totalBytes"`
	Warnings        []string `json:"warnings"`
	Pty             bool     `json:"pty,omitempty"`
	WaitingForInput bool     `json:"waitingForInput"`
}

// DetailsOf returns a run's details.
func DetailsOf(run *pb.Run) Details {
	details := Details{
		Status: Status(run), RunID: run.RunId, SessionID: run.SessionId, Title: run.Title, Host: run.Host, Cwd: run.Cwd,
		DurationMs: run.DurationMs, ExitCode: run.ExitCode, ExitSignal: nullIfEmpty(run.ExitSignal), ExitReason: nullIfEmpty(Reason(run)),
		TimedOut: run.ExitReason == pb.ExitReason_EXIT_REASON_OVERALL_TIMEOUT, TotalBytes: run.TotalBytes,
		Warnings: append([]string{}, run.Warnings...), NodeID: run.NodeId, NodeName: run.NodeName, ApprovalID: run.ApprovalId, DenyReason: run.DenyReason, Pty: run.Pty, WaitingForInput: run.WaitingForInput,
	}
	if !Ended(run) {
		details.Pid = run.Pid
		if run.Deadline != nil {
			details.Deadline = run.Deadline.AsTime().Format(time.RFC3339)
		}
	}
	return details
}

func nullIfEmpty(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// Result is a run in JSON, with its output.
type Result struct {
	Details
	Aggregated string `json:"aggregated"`
	Truncated  bool   `json:"truncated"`
}

// ResultOf returns a run's details and output.
func ResultOf(run *pb.Run) Result { return Result{DetailsOf(run), run.Aggregated, run.Truncated} }

// Session is a row of a list.
type Session struct {
	Details
	Command    string `json:"command"`
	SessionKey string `json:"sessionKey"`
	StartedAt  string `json:"startedAt"`
	RuntimeMs  int64  `json:"runtimeMs"`
}

// SessionsOf returns the rows of a list.
func SessionsOf(runs []*pb.Run) []Session {
	sessions := make([]Session, len(runs))
	for i, run := range runs {
		sessions[i] = Session{
			Details: DetailsOf(run), Command: run.Command, SessionKey: run.SessionKey,
			StartedAt: run.StartedAt.AsTime().Format(time.RFC3339), RuntimeMs: run.DurationMs,
		}
	}
	return sessions
}

// Exit is the event of a session's end.
type Exit struct {
	Result
	Command    string `json:"command"`
	SessionKey string `json:"sessionKey"`
}

// ExitOf returns the event of a session's end.
func ExitOf(run *pb.Run) Exit { return Exit{ResultOf(run), run.Command, run.SessionKey} }

// ToolResult is a tool's result as JSON doors return it.
type ToolResult struct {
	Content []Content       `json:"content"`
	Details json.RawMessage `json:"details"`
}

// Content is a part of a ToolResult.
type Content struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// NewToolResult joins the text for a model and the details for a program.
func NewToolResult(text string, details json.RawMessage) *ToolResult {
	return &ToolResult{[]Content{{"text", text}}, details}
}
