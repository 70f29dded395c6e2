"""`spliceway check --live`: try every target now, so that a fallback's first request is not sent during an outage.

trials     three tiny requests to one target, through the proxy's own processor
abilities  what a fallback cannot do
report     progress, the table, and a fix for each failure
"""
