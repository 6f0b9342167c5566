# A Network Load Balancer whose group a Service fills, with no Ingress: see service.yaml.
# podgate's IAM role is in ../iam.tf.

terraform {
  required_version = ">= 1.5"
  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = ">= 5.29"
    }
  }
}

variable "cluster_name" {
  description = "The EKS cluster's name, and the chart's clusterName."
  type        = string
}

variable "namespace" {
  description = "The Kubernetes namespace of the Service."
  type        = string
}

variable "vpc_id" {
  description = "The VPC of the load balancer and the pods."
  type        = string
}

variable "subnet_ids" {
  description = "One subnet in each zone that has pods."
  type        = list(string)
}

variable "pod_security_group_id" {
  description = "The security group of the pods, which is usually that of their nodes."
  type        = string
}

variable "client_cidr" {
  description = "The addresses that may reach the load balancer."
  type        = string
}

locals {
  pod_port = 8080
}

resource "aws_lb" "web" {
  name               = "shop-web"
  load_balancer_type = "network"
  internal           = true
  subnets            = var.subnet_ids
  security_groups    = [aws_security_group.balancer.id]

  # It is off by default, and a rollout can leave a zone with no pod.
  enable_cross_zone_load_balancing = true
}

resource "aws_lb_target_group" "web" {
  name        = "shop-web-tcp"
  vpc_id      = var.vpc_id
  target_type = "ip"
  protocol    = "TCP"
  port        = 80 # Unused: podgate registers each pod with its own port.

  # Connections that are still open are closed after this delay, which ends within podgate's --nlb-hold.
  deregistration_delay   = 120
  connection_termination = true

  health_check {
    protocol          = "TCP"
    interval          = 10
    healthy_threshold = 2
  }

  tags = {
    "podgate.io/allow/${var.cluster_name}" = var.namespace
  }
}

resource "aws_lb_listener" "web" {
  load_balancer_arn = aws_lb.web.arn
  protocol          = "TCP"
  port              = 80

  default_action {
    type             = "forward"
    target_group_arn = aws_lb_target_group.web.arn
  }
}

resource "aws_security_group" "balancer" {
  name_prefix = "shop-web-"
  vpc_id      = var.vpc_id

  ingress {
    protocol    = "tcp"
    from_port   = 80
    to_port     = 80
    cidr_blocks = [var.client_cidr]
  }

  egress {
    protocol        = "tcp"
    from_port       = local.pod_port
    to_port         = local.pod_port
    security_groups = [var.pod_security_group_id]
  }
}

# Without this rule the health checks time out, and no gate opens.
resource "aws_vpc_security_group_ingress_rule" "pods" {
  security_group_id            = var.pod_security_group_id
  referenced_security_group_id = aws_security_group.balancer.id
  ip_protocol                  = "tcp"
  from_port                    = local.pod_port
  to_port                      = local.pod_port
}

output "service_annotations" {
  value = { "podgate.io/target-groups" = "http=${aws_lb_target_group.web.name}" }
}
