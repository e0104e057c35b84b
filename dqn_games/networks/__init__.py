"""What is learned: network descriptions and their back ends, tables and tuples."""
