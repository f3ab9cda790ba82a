package query

import (
	"bytes"
	"encoding/xml"
	"fmt"
)

// Dialect is a form of the protocol: EC2 has one of its own.
type Dialect int

// The dialects.
const (
	Standard Dialect = iota
	EC2
)

// Codes are a dialect's error codes for what any action can fail on.
type Codes struct {
	Missing, Invalid, Unknown                   string
	Throttled, Denied                           string
	Unsigned, UnknownKey, BadSignature, Expired string
	Internal                                    string
}

// Codes gives the dialect's common error codes.
func (d Dialect) Codes() Codes {
	if d == EC2 {
		return Codes{
			Missing: "MissingParameter", Invalid: "InvalidParameterValue", Unknown: "UnknownParameter",
			Throttled: "RequestLimitExceeded", Denied: "UnauthorizedOperation",
			Unsigned: "AuthFailure", UnknownKey: "AuthFailure", BadSignature: "AuthFailure", Expired: "RequestExpired",
			Internal: "InternalError",
		}
	}
	return Codes{
		Missing: "ValidationError", Invalid: "ValidationError", Unknown: "InvalidQueryParameter",
		Throttled: "Throttling", Denied: "AccessDenied",
		Unsigned: "MissingAuthenticationToken", UnknownKey: "InvalidClientTokenId", BadSignature: "SignatureDoesNotMatch", Expired: "RequestExpired",
		Internal: "InternalFailure",
	}
}

// Reply encodes an action's result.
func (d Dialect) Reply(action, requestID string, result any) ([]byte, error) {
	var body bytes.Buffer
	element := action + "Response"
	if d == Standard {
		body.WriteString("<" + element + ">")
		element = action + "Result"
	}
	if err := xml.NewEncoder(&body).EncodeElement(result, xml.StartElement{Name: xml.Name{Local: element}}); err != nil {
		return nil, fmt.Errorf("encode the reply to %s: %w", action, err)
	}
	if d == Standard {
		body.WriteString("<ResponseMetadata><RequestId>" + requestID + "</RequestId></ResponseMetadata></" + action + "Response>")
	}
	return body.Bytes(), nil
}

// Refusal encodes an error.
func (d Dialect) Refusal(requestID string, refusal *Error) ([]byte, error) {
	if d == EC2 {
		return xml.Marshal(struct {
			XMLName   xml.Name `xml:"Response"`
			Error     *Error   `xml:"Errors>Error"`
			RequestID string
		}{Error: refusal, RequestID: requestID})
	}
	party := "Sender"
	if refusal.Status() >= 500 {
		party = "Receiver"
	}
	return xml.Marshal(struct {
		XMLName   xml.Name `xml:"ErrorResponse"`
		Type      string   `xml:"Error>Type"`
		Code      string   `xml:"Error>Code"`
		Message   string   `xml:"Error>Message"`
		RequestID string   `xml:"RequestId"`
	}{Type: party, Code: refusal.Code, Message: refusal.Message, RequestID: requestID})
}
