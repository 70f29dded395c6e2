"""What an outage costs.

basics     a hanging primary, a slow one, reloads and a stop under load, and replicas
fairness   one client's bad requests, silence, and the proxy's own trouble
mass       thousands of long streams cut at once
memory     each manifest's settings at their worst, under its memory limit
"""
