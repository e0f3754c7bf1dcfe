package console

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gateway/gateway/internal/session/seal"
	"github.com/gateway/gateway/internal/signin/refused"
)

// This file has replicas ask each other for their refusals. Both ways are sealed under the cookie secret.

// PeerPath is where a replica answers, on its admin port.
const PeerPath = "/refusals"

const (
	questionPurpose = "console question"
	// questionLasts is short, and yet allows for clocks that differ.
	questionLasts    = time.Minute
	peerWait         = 2 * time.Second
	maxPeers         = 100
	maxQuestionBytes = 4 << 10
	maxAnswerBytes   = 2 << 20
)

type question struct {
	Query string    `json:"query"`
	Nonce string    `json:"nonce"`
	At    time.Time `json:"at"`
}

// answerPurpose keeps an answer from passing for that to another question.
func (q *question) answerPurpose() string { return "console answer " + q.Nonce }

type answer struct {
	Instance string            `json:"instance"` // tells processes apart, as one may be reached at several addresses
	Name     string            `json:"name"`
	Since    time.Time         `json:"since"`
	Refusals []refused.Refusal `json:"refusals"`
}

// A Resolver returns the addresses of a host.
type Resolver func(ctx context.Context, host string) ([]string, error)

// Replicas is this replica's end of the exchange.
type Replicas struct {
	memory  *refused.Memory
	keys    *seal.Keys
	peers   []string
	resolve Resolver
	own     answer // with no refusals
}

// NewReplicas is given each peer as a host and a port. They may include this replica.
func NewReplicas(memory *refused.Memory, keys *seal.Keys, peers []string, resolve Resolver) *Replicas {
	name, _ := os.Hostname() // in a cluster, the pod's name
	return &Replicas{memory, keys, peers, resolve, answer{Instance: rand.Text(), Name: name, Since: time.Now()}}
}

func (r *Replicas) answerTo(query string) *answer {
	a := r.own
	a.Refusals = r.memory.Find(query)
	return &a
}

// ServeHTTP answers another replica.
func (r *Replicas) ServeHTTP(w http.ResponseWriter, wire *http.Request) {
	ring := r.keys.Load()
	body, _ := io.ReadAll(io.LimitReader(wire.Body, maxQuestionBytes)) // a part of it does not open
	q, err := seal.Open[question](ring, questionPurpose, string(body))
	if err != nil || time.Since(q.At).Abs() > questionLasts {
		http.Error(w, "this answers only replicas with the same cookie secret and time", http.StatusForbidden)
		return
	}
	sealed, _ := seal.Seal(ring, q.answerPurpose(), r.answerTo(q.Query)) // strings and times always encode
	w.Header().Set("Content-Type", "text/plain")
	_, _ = io.WriteString(w, sealed) // the asker may have left
}

// askAll returns each replica's answer once, and a sentence on each that gave none.
func (r *Replicas) askAll(ctx context.Context, query string) (answers []*answer, silent []string) {
	addresses, silent := r.addresses(ctx)
	given, failures := make([]*answer, len(addresses)), make([]error, len(addresses))
	var asking sync.WaitGroup
	for i, address := range addresses {
		asking.Go(func() { given[i], failures[i] = r.ask(ctx, address, query) })
	}
	asking.Wait()
	answers = []*answer{r.answerTo(query)}
	for i, a := range given {
		if failures[i] != nil {
			silent = append(silent, fmt.Sprintf("The replica at %s did not answer, so its refusals are missing: %v.",
				addresses[i], failures[i]))
		} else if !slices.ContainsFunc(answers, func(known *answer) bool { return known.Instance == a.Instance }) {
			answers = append(answers, a)
		}
	}
	return answers, silent
}

func (r *Replicas) addresses(ctx context.Context) (all, failures []string) {
	ctx, cancel := context.WithTimeout(ctx, peerWait)
	defer cancel()
	for _, peer := range r.peers {
		host, port, _ := net.SplitHostPort(peer) // the flag has been checked
		found, err := r.resolve(ctx, host)
		if err != nil {
			failures = append(failures, fmt.Sprintf("The replicas at %s were not found, so their refusals are missing: %v.",
				peer, err))
		}
		for _, ip := range found {
			all = append(all, net.JoinHostPort(ip, port))
		}
	}
	slices.Sort(all)
	if all = slices.Compact(all); len(all) > maxPeers {
		return all[:maxPeers], append(failures, fmt.Sprintf("Only %d of %d replicas were asked.", maxPeers, len(all)))
	}
	return all, failures
}

// peerTransport uses no proxy. Unlike a client, it follows no redirect.
var peerTransport = &http.Transport{DisableKeepAlives: true}

func (r *Replicas) ask(ctx context.Context, address, query string) (*answer, error) {
	ctx, cancel := context.WithTimeout(ctx, peerWait)
	defer cancel()
	ring, q := r.keys.Load(), &question{query, rand.Text(), time.Now()}
	sealed, _ := seal.Seal(ring, questionPurpose, q) // strings and times always encode
	call, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address+PeerPath, strings.NewReader(sealed))
	if err != nil {
		return nil, err
	}
	reply, err := peerTransport.RoundTrip(call)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("it was silent for %v", peerWait)
	} else if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	switch reply.StatusCode {
	case http.StatusOK:
	case http.StatusForbidden:
		return nil, errors.New("it has another cookie secret, or its clock is off")
	default:
		return nil, fmt.Errorf("it gave the status %d, as does one with no console", reply.StatusCode)
	}
	body, err := io.ReadAll(io.LimitReader(reply.Body, maxAnswerBytes))
	if err != nil {
		return nil, err
	}
	return seal.Open[answer](ring, q.answerPurpose(), string(body))
}
