# EKS Pod Identity, which needs the eks-pod-identity-agent add-on and no chart value.
# It does not work on Fargate: use IRSA there.

resource "aws_iam_role" "podgate" {
  name_prefix = "podgate-"
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Principal = { Service = "pods.eks.amazonaws.com" }
      Action    = ["sts:AssumeRole", "sts:TagSession"]
    }]
  })
}

resource "aws_iam_role_policy" "podgate" {
  name   = "podgate"
  role   = aws_iam_role.podgate.id
  policy = replace(file("${path.module}/../../deploy/iam/bound.json"), "CLUSTER_NAME", var.cluster_name)
}

resource "aws_iam_role_policy" "assume_role" {
  count  = length(var.allowed_role_arns)
  name   = "assume-role-${count.index}"
  role   = aws_iam_role.podgate.id
  policy = replace(file("${path.module}/../../deploy/iam/assume-role.json"), "ALLOWED_ROLE_ARN", var.allowed_role_arns[count.index])
}

# Pod Identity tags its sessions, so the other role must allow sts:TagSession too.
output "allowed_role_trust_policy" {
  description = "The trust policy for each of allowed_role_arns."
  value = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Principal = { AWS = aws_iam_role.podgate.arn }
      Action    = ["sts:AssumeRole", "sts:TagSession"]
    }]
  })
}

resource "aws_eks_pod_identity_association" "podgate" {
  cluster_name    = var.cluster_name
  namespace       = "podgate-system"
  service_account = "podgate"
  role_arn        = aws_iam_role.podgate.arn
}
