# An SQS queue with a dead-letter queue. The parameters come from a ConfigMap, and the outputs land in a Secret.
apiVersion: v1
kind: ConfigMap
metadata:
  name: orders-parameters
data:
  VisibilityTimeout: "60"
---
apiVersion: cloudformation.linki.space/v1alpha1
kind: Stack
metadata:
  name: orders
  annotations:
    windlass.dev/substitute: disabled # every ${…} below is CloudFormation's
spec:
  parametersFrom:
    - {kind: ConfigMap, name: orders-parameters}
  outputsTo:
    kind: Secret
    name: orders
    keys: {QUEUE_URL: QueueUrl, DEAD_LETTER_URL: DeadLetterUrl}
  template: |
    AWSTemplateFormatVersion: "2010-09-09"
    Description: A queue whose messages are set aside after five failed deliveries
    Parameters:
      VisibilityTimeout:
        Type: Number
        Description: Seconds that a consumer has for one message
        Default: 30
        MinValue: 0
        MaxValue: 43200
    Resources:
      DeadLetters:
        Type: AWS::SQS::Queue
        Properties:
          QueueName: !Sub ${AWS::StackName}-dead-letters
          MessageRetentionPeriod: 1209600
          SqsManagedSseEnabled: true
      Queue:
        Type: AWS::SQS::Queue
        Properties:
          QueueName: !Ref AWS::StackName
          VisibilityTimeout: !Ref VisibilityTimeout
          SqsManagedSseEnabled: true
          RedrivePolicy:
            deadLetterTargetArn: !GetAtt DeadLetters.Arn
            maxReceiveCount: 5
    Outputs:
      QueueUrl:
        Value: !Ref Queue
      QueueArn:
        Value: !GetAtt Queue.Arn
      DeadLetterUrl:
        Value: !Ref DeadLetters
