package config

import (
	"cmp"
	"net/url"
	"strings"
	"time"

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
	Model     string
	Fallbacks []string
	Key       Secret        // zero for a server that needs none
	Timeout   time.Duration // for all of them together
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
	Thinking  string         `json:"thinking"`
	FastMode  bool           `json:"fastMode"`
	TimeoutMs *int64         `json:"timeoutMs"`
	Endpoint  *string        `json:"endpoint"`
	API       ReviewerAPI    `json:"api"`
	APIKey    *secretSection `json:"apiKey"`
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
			v.Endpoint, v.API, v.Key = endpoint, "", Secret{}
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
	if v.Endpoint != "" && v.Model == "" {
		r.fail(prefix+"model", "must name the model that the endpoint is to run")
	}
	if s.APIKey != nil {
		v.Key = r.secret(prefix+"apiKey", s.APIKey)
	}
}

func (r *resolver) endpoint(key, given string) string {
	if given == "" {
		return ""
	}
	switch u, err := url.Parse(given); {
	case err != nil || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" || u.Scheme != "http" && u.Scheme != "https":
		r.fail(key, `must be a base URL such as "https://api.openai.com/v1", with no password or query`)
	case u.Scheme == "http" && !onLoopback(u):
		r.fail(key, "is %s, off loopback, where others could forge an answer: use https", strictjson.Quote(given))
	}
	return strings.TrimRight(given, "/")
}
