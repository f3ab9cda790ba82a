replicas: 2
sourceRanges: [203.0.113.0/24]
