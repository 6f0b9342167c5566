# Chart values for managed mode. docs/managed.md explains each.
clusterName: prod
managed:
  listeners:
    - arn:aws:elasticloadbalancing:us-west-2:111122223333:listener/app/shared/50dc6c495c0c9188/f2f7dc8efc522ab2
  rulePriorities: 1000-1999
  hosts:
    shop: [shop.example.com, "*.shop.example.com"]
  # Leave this out if the load balancer can already reach the pods.
  securityGroups: [sg-0123456789abcdef0]
