"""What `spliceway demo` puts behind the real proxy: scripted upstreams, and a little traffic for the status page."""
