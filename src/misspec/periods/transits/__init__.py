"""The search for narrow dips: transits and eclipses, beneath whatever else the star does."""
