# A target group that podgate may fill, a listener rule that uses it, and podgate's IAM role.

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

variable "namespaces" {
  description = "The Kubernetes namespaces whose Ingresses and Services may use the group."
  type        = list(string)
}

variable "vpc_id" {
  description = "The VPC of the load balancer and the pods."
  type        = string
}

variable "listener_arn" {
  description = "A listener of an existing Application Load Balancer."
  type        = string
}

variable "host" {
  description = "The host name to route to the group."
  type        = string
}

variable "allowed_role_arns" {
  description = "Roles in other accounts that podgate may assume: the chart's allowedRoles."
  type        = list(string)
  default     = []
}

resource "aws_lb_target_group" "web" {
  name        = "web"
  vpc_id      = var.vpc_id
  target_type = "ip"
  protocol    = "HTTP"
  port        = 80 # Unused: podgate registers each pod with its own port.

  # The load balancer's security group must reach the pods on this path, or no gate opens.
  health_check {
    path     = "/healthz"
    interval = 10
  }

  tags = {
    "podgate.io/allow/${var.cluster_name}" = join(" ", var.namespaces)
  }
}

resource "aws_lb_listener_rule" "web" {
  listener_arn = var.listener_arn

  condition {
    host_header {
      values = [var.host]
    }
  }

  action {
    type             = "forward"
    target_group_arn = aws_lb_target_group.web.arn
  }
}

output "ingress_annotations" {
  value = { "podgate.io/target-groups" = aws_lb_target_group.web.arn }
}
