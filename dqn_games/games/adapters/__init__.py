"""Games that are written for another interface: Gymnasium's, OpenSpiel's and users' own."""
