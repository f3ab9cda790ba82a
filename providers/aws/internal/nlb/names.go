package nlb

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Existing resources are found by these names, so they can never change.

const (
	hashBytes = 5
	// anyPrefix starts the names of the groups of every Service.
	anyPrefix = "k8s-"
)

var punctuation = regexp.MustCompile(`[^a-zA-Z0-9]`)

func namePrefix(svc *v1.Service) string {
	return fmt.Sprintf("%s%.8s-%.8s-", anyPrefix, punctuation.ReplaceAllString(svc.Namespace, ""), punctuation.ReplaceAllString(svc.Name, ""))
}

func securityGroupName(clusterName string, svc *v1.Service, uid types.UID) string {
	sum := sha256.Sum256([]byte(clusterName + svc.Name + svc.Namespace + string(uid)))
	return namePrefix(svc) + hex.EncodeToString(sum[:hashBytes])
}

// possibleUIDs gives the UIDs from which a load balancer's name can come. The
// name lacks their last digit.
func possibleUIDs(name string) []types.UID {
	var uids []types.UID
	for last := range 16 {
		uids = append(uids, types.UID(fmt.Sprintf("%s-%s-%s-%s-%s%x", name[1:9], name[9:13], name[13:17], name[17:21], name[21:], last)))
	}
	return uids
}

// namer names the target groups of one Service.
type namer struct {
	prefix string
	// seed starts what is hashed.
	seed string
}

func newNamer(clusterID string, svc *v1.Service) namer {
	return namer{prefix: namePrefix(svc), seed: clusterID + svc.Namespace + svc.Name}
}

func (n namer) name(servicePort int32, s settings) string {
	return n.prefix + n.hash(servicePort, s)
}

func (n namer) hash(servicePort int32, s settings) string {
	sum := sha1.Sum([]byte(n.seed + itoa(servicePort) + itoa(s.nodePort) + s.protocol + "instance" + s.health.protocol + itoa(s.health.interval)))
	return hex.EncodeToString(sum[:hashBytes])
}

// made proves by its name that a target group was made for the Service, which
// needs no permission to read tags. The name hashes the Service's port, which
// may be long gone, so all are tried: some milliseconds, for the rare group that
// has the Service's prefix and no load balancer.
func (n namer) made(group targetGroup, ports []v1.ServicePort) bool {
	hash, prefixed := strings.CutPrefix(group.name, n.prefix)
	if !prefixed {
		return false
	}
	// Someone may have edited the health check since the group was named.
	for _, port := range ports {
		s := group.settings
		for _, s.health.protocol = range []string{"TCP", "HTTP", "HTTPS"} {
			for s.health.interval = 5; s.health.interval <= 300; s.health.interval++ {
				if n.hash(port.Port, s) == hash {
					return true
				}
			}
		}
	}
	for port := range int32(math.MaxUint16) {
		if n.hash(port+1, group.settings) == hash {
			return true
		}
	}
	return false
}

func itoa(number int32) string { return strconv.Itoa(int(number)) }
