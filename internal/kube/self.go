package kube

import (
	"context"
	"encoding/json"
)

// Username returns the name by which the API server knows the client, or "" if it does not say.
func (c *Client) Username(ctx context.Context) string {
	answer, err := c.Services.client.Post().AbsPath("/apis/authentication.k8s.io/v1/selfsubjectreviews").
		SetHeader("Content-Type", "application/json").SetHeader("Accept", "application/json").
		Body([]byte(`{"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}`)).
		Timeout(callTimeout).DoRaw(ctx)
	var review struct {
		Status struct{ UserInfo struct{ Username string } }
	}
	if err != nil || json.Unmarshal(answer, &review) != nil {
		return ""
	}
	return review.Status.UserInfo.Username
}
