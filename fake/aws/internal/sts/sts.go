// Package sts issues the account's credentials and simulates the Security Token Service.
package sts

import (
	"crypto/rand"
	"regexp"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
	"github.com/isobar-k8s/isobar/fake/aws/internal/iam"
	"github.com/isobar-k8s/isobar/fake/aws/internal/query"
	"github.com/isobar-k8s/isobar/fake/sim"
)

var (
	roleARN     = regexp.MustCompile(`^arn:aws:iam::(\d{12}):role/(?:.*/)?([\w+=,.@-]{1,64})$`)
	sessionName = regexp.MustCompile(`^[\w+=,.@-]{2,64}$`)
)

// Session is a principal with its credentials.
type Session struct {
	account.Principal
	Credentials aws.Credentials
}

// Service knows every key made for this run.
type Service struct {
	account *account.Account

	mu       sync.RWMutex
	sessions map[string]*Session
}

// New returns a service with no keys.
func New(acct *account.Account) *Service {
	return &Service{account: acct, sessions: map[string]*Session{}}
}

// Issue makes credentials for a principal.
func (s *Service) Issue(principal account.Principal) aws.Credentials {
	session := &Session{Principal: principal, Credentials: aws.Credentials{
		AccessKeyID: "ASIA" + rand.Text()[:16], SecretAccessKey: rand.Text(), SessionToken: rand.Text(),
	}}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sessions[session.Credentials.AccessKeyID] = session
	return session.Credentials
}

// Session gives the session of an access key.
func (s *Service) Session(accessKeyID string) (*Session, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	session, found := s.sessions[accessKeyID]
	return session, found
}

// API gives the service's actions.
func (s *Service) API() query.API {
	return query.API{
		Name: "sts", Service: "sts", Version: "2011-06-15",
		Actions: []query.Action{
			query.Define(s, "AssumeRole", (*Service).assumeRole),
			query.Define(s, "GetCallerIdentity", (*Service).getCallerIdentity),
		},
		Cost: func(query.Action) (time.Duration, []sim.Limit) { return 20 * time.Millisecond, nil },
	}
}

type assumeRoleInput struct {
	RoleArn         string `query:"required"`
	RoleSessionName string `query:"required"`
	DurationSeconds *int32
}

func (in *assumeRoleInput) Scope(*Service) query.Scope {
	return query.Scope{Resources: []iam.Resource{{ARN: in.RoleArn}}}
}

type assumeRoleOutput struct {
	AccessKeyID     string    `xml:"Credentials>AccessKeyId"`
	SecretAccessKey string    `xml:"Credentials>SecretAccessKey"`
	SessionToken    string    `xml:"Credentials>SessionToken"`
	Expiration      time.Time `xml:"Credentials>Expiration"`
	ARN             string    `xml:"AssumedRoleUser>Arn"`
}

// assumeRole takes every role of the account to exist and to trust the caller.
func (s *Service) assumeRole(in *assumeRoleInput) (*assumeRoleOutput, error) {
	role := roleARN.FindStringSubmatch(in.RoleArn)
	lifetime := time.Hour
	if in.DurationSeconds != nil {
		lifetime = time.Duration(*in.DurationSeconds) * time.Second
	}
	switch {
	case role == nil:
		return nil, query.Errorf("ValidationError", "%s is not the ARN of a role", in.RoleArn)
	case !sessionName.MatchString(in.RoleSessionName):
		return nil, query.Errorf("ValidationError", "RoleSessionName must match %s", sessionName)
	case lifetime < 15*time.Minute || lifetime > 12*time.Hour:
		return nil, query.Errorf("ValidationError", "DurationSeconds must be from 900 to 43200")
	case role[1] != account.ID:
		return nil, query.Errorf("AccessDenied", "User: %s is not authorized to perform: sts:AssumeRole on resource: %s", s.account.Caller.ARN, in.RoleArn)
	}
	arn := AssumedRole(role[2], in.RoleSessionName)
	keys := s.Issue(account.Principal{ARN: arn})
	// The SDKs compare the expiry with the wall clock.
	return &assumeRoleOutput{keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken, time.Now().Add(lifetime).UTC(), arn}, nil
}

// AssumedRole gives the ARN of a role's session.
func AssumedRole(role, session string) string {
	return "arn:aws:sts::" + account.ID + ":assumed-role/" + role + "/" + session
}

type identityInput struct{}

// Scope is empty because no policy can deny the call.
func (*identityInput) Scope(*Service) query.Scope { return query.Scope{} }

type identityOutput struct {
	Account string
	Arn     string
}

func (s *Service) getCallerIdentity(*identityInput) (identityOutput, error) {
	return identityOutput{Account: account.ID, Arn: s.account.Caller.ARN}, nil
}
