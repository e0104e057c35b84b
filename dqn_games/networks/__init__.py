"""What is learned: network specs and their back ends, tables and tuples."""
