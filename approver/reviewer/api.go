package reviewer

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/redact"
	"github.com/reins/reins/services/runview"
)

const (
	maxReply         = 1 << 20
	maxError         = 300
	maxTokens        = 1024
	anthropicVersion = "2023-06-01"
)

// client follows no redirect, which would take the key elsewhere.
var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// call is a request to either API.
type call struct {
	Model     string    `json:"model"`
	System    string    `json:"system,omitempty"`
	Messages  []message `json:"messages"`
	MaxTokens int       `json:"max_tokens,omitempty"`
}

// complete returns a model's whole reply to a question. Its errors never hold the key.
func complete(ctx context.Context, settings config.Reviewer, model, question string) (string, error) {
	key, err := settings.Key.Read()
	if err != nil {
		return "", fmt.Errorf("tools.exec.reviewer.apiKey: %w", err)
	}
	ask := askOpenAI
	if settings.API == config.Anthropic {
		ask = askAnthropic
	}
	text, err := ask(ctx, settings.Endpoint, key, model, question)
	if err != nil {
		var secrets redact.Secrets
		secrets.Add(key)
		return "", errors.New(runview.OneLine(secrets.Mask(err.Error()), maxError))
	}
	return text, nil
}

// askOpenAI sends only what every compatible server takes: they differ on limits, temperature and formats.
func askOpenAI(ctx context.Context, endpoint, key, model, question string) (string, error) {
	header := http.Header{}
	if key != "" {
		header.Set("Authorization", "Bearer "+key)
	}
	reply, err := post[struct {
		Choices []struct {
			Message      struct{ Content, Refusal string }
			FinishReason string `json:"finish_reason"`
		}
	}](ctx, strings.TrimSuffix(endpoint, "/chat/completions")+"/chat/completions", header,
		call{Model: model, Messages: []message{{"system", instructions}, {"user", question}}})
	if err != nil {
		return "", err
	} else if len(reply.Choices) != 1 {
		return "", fmt.Errorf("the reply has %d choices", len(reply.Choices))
	}
	choice := reply.Choices[0]
	if choice.Message.Refusal != "" {
		return "", errors.New("the model refused: " + choice.Message.Refusal)
	}
	return choice.Message.Content, finished(choice.FinishReason, "stop")
}

func askAnthropic(ctx context.Context, endpoint, key, model, question string) (string, error) {
	header := http.Header{"Anthropic-Version": {anthropicVersion}}
	if key != "" {
		header.Set("X-Api-Key", key)
	}
	reply, err := post[struct {
		Content    []struct{ Type, Text string }
		StopReason string `json:"stop_reason"`
	}](ctx, strings.TrimSuffix(strings.TrimSuffix(endpoint, "/messages"), "/v1")+"/v1/messages", header,
		call{Model: model, System: instructions, Messages: []message{{"user", question}}, MaxTokens: maxTokens})
	if err != nil {
		return "", err
	}
	var text strings.Builder
	for _, block := range reply.Content {
		if block.Type == "text" {
			text.WriteString(block.Text)
		}
	}
	return text.String(), finished(reply.StopReason, "end_turn")
}

func finished(reason, normal string) error {
	if reason != normal {
		return fmt.Errorf("the model stopped early, for the reason %.40q", reason)
	}
	return nil
}

func post[Reply any](ctx context.Context, url string, header http.Header, body call) (reply Reply, err error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return reply, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(encoded))
	if err != nil {
		return reply, err
	}
	request.Header = header
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return reply, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxReply))
	if err != nil {
		return reply, err
	}
	// Both APIs word a failure in this way, and some proxies send one with status 200.
	var failure struct{ Error struct{ Message string } }
	if _ = json.Unmarshal(data, &failure); response.StatusCode != http.StatusOK || failure.Error.Message != "" {
		return reply, fmt.Errorf("%s answered %d: %s", url, response.StatusCode, cmp.Or(failure.Error.Message, http.StatusText(response.StatusCode)))
	}
	if err := json.Unmarshal(data, &reply); err != nil {
		return reply, fmt.Errorf("%s did not answer in the format of tools.exec.reviewer.api: %w", url, err)
	}
	return reply, nil
}
