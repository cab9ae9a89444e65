# terraform_data is built in, so no provider is downloaded and no account is needed.
variable "gateway_address" {
  type = string
}

resource "terraform_data" "network" {
  input = var.gateway_address
}

output "id" {
  value = "net-${substr(terraform_data.network.id, 0, 8)}"
}

output "gateway_address" {
  value = terraform_data.network.output
}
