package provider

// clientAudience, before a client's ID, is the audience of that client's own tokens if they have none.
const clientAudience = "client_id:"

// machineAudiences returns what a machine's token is for. Cognito gives such a
// token no aud, so it counts only where its client is listed in the place of one.
func machineAudiences(own claims) []string {
	audiences, client := texts(own["aud"]), text(own["client_id"])
	if len(audiences) == 0 && client != "" && text(own["sub"]) == client {
		return []string{clientAudience + client}
	}
	return audiences
}
