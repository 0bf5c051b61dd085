package config

import (
	"cmp"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/reins/reins/services/environ"
	"github.com/reins/reins/services/strictjson"
)

// Node is the section that only a paired node reads.
type Node struct {
	ApproveOnDevice bool `json:"approveOnDevice" strict:"notnull"`
}

// Deciders says who answers an agent's requests. Only the approver reads it.
type Deciders struct {
	ApproverGroup string
	Reviewer      Reviewer
}

// Reviewer is tools.exec.reviewer. Without an Endpoint there is none.
type Reviewer struct {
	Endpoint string // a base URL, with no slash at its end
	API      ReviewerAPI
	// Model is asked first, and each of Fallbacks if the one before it fails.
	Model           string
	Fallbacks       []string
	KeyFile, KeyEnv string
	Timeout         time.Duration // for all of them together
}

// ReviewerAPI is the protocol that a reviewer's endpoint speaks.
type ReviewerAPI string

// The protocols.
const (
	OpenAI    ReviewerAPI = "openai"
	Anthropic ReviewerAPI = "anthropic"
)

// Values lists the protocols.
func (ReviewerAPI) Values() []string { return []string{"openai", "anthropic"} }

type reviewerSection struct {
	Model struct {
		Primary   string   `json:"primary" strict:"bare"`
		Fallbacks []string `json:"fallbacks"`
		TimeoutMs *int64   `json:"timeoutMs"`
	} `json:"model"`
	Thinking   string      `json:"thinking"`
	FastMode   bool        `json:"fastMode"`
	TimeoutMs  *int64      `json:"timeoutMs"`
	Endpoint   *string     `json:"endpoint"`
	API        ReviewerAPI `json:"api"`
	APIKeyFile string      `json:"apiKeyFile"`
	APIKeyEnv  string      `json:"apiKeyEnv"`
}

func (r *resolver) deciders(d *Deciders, prefix string, s *execSection) {
	override(&d.ApproverGroup, s.ApproverGroup)
	r.literal(prefix+"approverGroup", d.ApproverGroup)
	r.reviewer(&d.Reviewer, prefix+"reviewer.", &s.Reviewer)
}

func (r *resolver) reviewer(v *Reviewer, prefix string, s *reviewerSection) {
	if s.Endpoint != nil {
		// One service's key must not go to another.
		if endpoint := r.endpoint(prefix+"endpoint", *s.Endpoint); v.Endpoint != "" && endpoint != v.Endpoint {
			v.Endpoint, v.API, v.KeyFile, v.KeyEnv = endpoint, "", "", ""
		} else {
			v.Endpoint = endpoint
		}
	}
	if v.API = cmp.Or(s.API, v.API); v.API == "" && strings.HasPrefix(v.Endpoint+"/", "https://api.anthropic.com/") {
		v.API = Anthropic
	}
	if s.Model.Primary != "" {
		v.Model, v.Fallbacks = s.Model.Primary, nil
	}
	if s.Model.Fallbacks != nil {
		v.Fallbacks = s.Model.Fallbacks
	}
	v.Timeout = r.duration(prefix+"model.timeoutMs", s.Model.TimeoutMs, v.Timeout, 1, time.Millisecond)
	v.Timeout = r.duration(prefix+"timeoutMs", s.TimeoutMs, v.Timeout, 1, time.Millisecond)
	if v.Endpoint != "" {
		v.Timeout = cmp.Or(v.Timeout, 30*time.Second)
	}
	switch {
	case v.Endpoint != "" && v.Model == "":
		r.fail(prefix+"model", "must name the model that the endpoint is to run")
	case s.APIKeyFile != "" && s.APIKeyEnv != "":
		r.fail(prefix+"apiKeyEnv", "does not go with apiKeyFile: remove one")
	case s.APIKeyFile != "":
		v.KeyFile, v.KeyEnv = r.path(prefix+"apiKeyFile", s.APIKeyFile), ""
	case s.APIKeyEnv == "":
	case strings.Trim(strings.ToUpper(s.APIKeyEnv), "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") != "" || !environ.IsSecret(s.APIKeyEnv, "key"):
		// It is not quoted, since it may be the key itself.
		r.fail(prefix+"apiKeyEnv", "must be the name of a variable that commands don't inherit, such as one that ends in _KEY or _TOKEN")
	default:
		v.KeyFile, v.KeyEnv = "", s.APIKeyEnv
	}
}

func (r *resolver) endpoint(key, given string) string {
	if given == "" {
		return ""
	}
	switch u, err := url.Parse(given); {
	case err != nil || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" || u.Scheme != "http" && u.Scheme != "https":
		r.fail(key, `must be a base URL such as "https://api.openai.com/v1", with no password or query`)
	case u.Scheme == "http" && !isLoopback(net.JoinHostPort(u.Hostname(), "0")):
		r.fail(key, "is %s, off loopback, where others could forge an answer: use https", strictjson.Quote(given))
	}
	return strings.TrimRight(given, "/")
}
