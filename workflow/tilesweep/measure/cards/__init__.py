"""The parent's side of measuring: it supervises workers, leases cards and checks their health."""
