variable "network_id" {
  type = string
}

resource "terraform_data" "queue" {
  input = "amqp://queue.${var.network_id}.internal"
}

output "url" {
  value = terraform_data.queue.output
}
