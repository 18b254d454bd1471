packages:
  - local: ../whydiff
