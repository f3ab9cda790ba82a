package ec2

import (
	"net/netip"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
)

// Address is an Elastic IP.
type Address struct {
	account.Meta
	Usage
	ID string
	IP netip.Addr
}

// Address gives the Elastic IP of an allocation ID.
func (s *Service) Address(id string) (*Address, bool) { return s.addresses.Get(id) }

type allocateAddressInput struct {
	Domain string
}

type allocateAddressOutput struct {
	ID     string `xml:"allocationId"`
	IP     string `xml:"publicIp"`
	Domain string `xml:"domain"`
}

func (s *Service) allocateAddress(*allocateAddressInput) (allocateAddressOutput, error) {
	address := &Address{Meta: s.account.NewMeta(nil), ID: s.account.NewID("eipalloc"), IP: s.newPublicIP()}
	s.addresses.Add(address.ID, address)
	return allocateAddressOutput{ID: address.ID, IP: address.IP.String(), Domain: "vpc"}, nil
}

func (s *Service) newPublicIP() netip.Addr {
	s.lastPublicIP = s.lastPublicIP.Next()
	return s.lastPublicIP
}
