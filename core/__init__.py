"""All of memdesk's behaviour. Front ends enter through `Person`, `Agent` or `Reader`."""
