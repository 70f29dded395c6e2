"""HTTP to the providers, through httpx.

client       sends one request, and turns httpx's errors into Faults
credentials  what signs a request
clouds       the credentials of AWS, Google Cloud and Azure
leases       a secret that expires, and is fetched again ahead of that
proxies      which calls go through an HTTP proxy, on httpx's own transport
transport    the transport for all other calls: a pool of connections
dialer       opens a connection
exchange     one request and its reply on one connection
"""
