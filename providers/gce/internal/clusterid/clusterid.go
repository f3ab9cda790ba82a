// Package clusterid keeps the cluster's ID, which shared resources are named
// after, in the ConfigMap that ingress-gce also reads.
package clusterid

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"sync"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/gce/internal/api"
	"github.com/isobar-k8s/isobar/providers/internal/batch"
)

const (
	// Resource names the ConfigMap for people.
	Resource = "ConfigMap " + metav1.NamespaceSystem + "/" + configMapName

	configMapName  = "ingress-uid"
	uidKey         = "uid"
	providerKey    = "provider-uid"
	serviceAccount = "cloud-provider"
	// longestSuffix is the most that a resource's name holds after the ID.
	longestSuffix = "-node-http-hc"
)

// ID is the cluster's ID.
type ID struct {
	Value string
	// Stored is false for an ID that is only proposed until [Store.Save].
	Stored bool
}

// Store reads and creates the ConfigMap.
type Store struct {
	cfg  cloudprovider.Config
	read func(context.Context) (ID, error)
	save func(context.Context) (ID, error)

	mu     sync.Mutex
	client corev1.ConfigMapInterface
	// last is proposed while the ConfigMap is missing, so that its deletion
	// orphans nothing.
	last string
}

// New returns a Store. It does not call the cluster until it is used.
func New(cfg cloudprovider.Config) *Store {
	var random [8]byte
	_, _ = rand.Read(random[:]) // It cannot fail.
	s := &Store{cfg: cfg, last: hex.EncodeToString(random[:])}
	s.read, s.save = batch.Shared(s.get), batch.Shared(s.create)
	return s
}

// Read gives the present ID, or proposes one. It writes nothing.
func (s *Store) Read(ctx context.Context) (ID, error) {
	id, err := s.read(ctx)
	return id, explain(err)
}

// Save stores a proposed ID. If another was stored meanwhile, whatever was
// planned with this one must be planned again.
func (s *Store) Save(ctx context.Context, id ID) error {
	stored, err := s.save(ctx)
	if err == nil && stored.Value != id.Value {
		return cloudprovider.Pending(api.BusyDelay, cloudprovider.Refused(errors.New("another controller has just chosen the cluster ID")))
	}
	return explain(err)
}

func (s *Store) get(ctx context.Context) (ID, error) {
	client, last, err := s.state()
	if err != nil {
		return ID{}, err
	}
	configMap, err := client.Get(ctx, configMapName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return ID{Value: last}, nil
	} else if err != nil {
		return ID{}, err
	}
	value, err := valueOf(configMap)
	if err != nil {
		return ID{}, cloudprovider.WithRemedy(err, "set its key uid to the ID in the names of the cluster's k8s-ID-node health checks")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last = value
	return ID{Value: value, Stored: true}, nil
}

func valueOf(configMap *v1.ConfigMap) (string, error) {
	value, found := configMap.Data[uidKey]
	if !found {
		return "", fmt.Errorf("it has no key %s", uidKey)
	}
	if preferred, found := configMap.Data[providerKey]; found {
		value = preferred
	}
	if value = strings.TrimSpace(value); !api.ValidName("k8s-" + value + longestSuffix) {
		return "", fmt.Errorf("%q cannot be part of a resource's name", value)
	}
	return value, nil
}

func (s *Store) create(ctx context.Context) (ID, error) {
	id, err := s.get(ctx)
	if err != nil || id.Stored {
		return id, err
	}
	client, _, err := s.state()
	if err != nil {
		return ID{}, err
	}
	_, err = client.Create(ctx, &v1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: configMapName},
		Data:       map[string]string{uidKey: id.Value, providerKey: id.Value},
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return s.get(ctx)
	}
	return id, err
}

func (s *Store) state() (client corev1.ConfigMapInterface, last string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client == nil {
		cluster, err := s.cfg.Client(serviceAccount)
		if err != nil {
			return nil, "", err
		}
		s.client = cluster.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	}
	return s.client, s.last, nil
}

func explain(err error) error {
	if err == nil {
		return nil
	}
	err = fmt.Errorf("the cluster ID in %s: %w", Resource, err)
	if apierrors.IsForbidden(err) {
		return cloudprovider.WithRemedy(cloudprovider.NotPermitted(err),
			"let the controller manager, or its ServiceAccount "+serviceAccount+", get and create ConfigMaps in kube-system")
	}
	return err
}
