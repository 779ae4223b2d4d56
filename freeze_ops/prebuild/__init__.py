"""The build side: selection -> Recipe -> x Target -> compile -> audit -> Pack. build.py tells the story."""
