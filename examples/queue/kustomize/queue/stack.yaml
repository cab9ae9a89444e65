apiVersion: cloudformation.linki.space/v1alpha1
kind: Stack
metadata:
  name: jobs
  namespace: queue
spec:
  parameters:
    VisibilityTimeout: ${VISIBILITY_TIMEOUT}
  outputsTo:
    kind: Secret
    name: jobs
    keys:
      QUEUE_URL: QueueUrl
      QUEUE_ARN: QueueArn
      VISIBILITY_TIMEOUT: VisibilityTimeout
  # $${…} passes a ${…} on to CloudFormation, where ${…} would be a variable of the blueprint.
  template: |
    AWSTemplateFormatVersion: "2010-09-09"
    Description: The queue of the worker's jobs
    Parameters:
      VisibilityTimeout:
        Type: Number
        Description: Seconds that a worker has for one job
        MinValue: 0
        MaxValue: 43200
    Resources:
      Queue:
        Type: AWS::SQS::Queue
        Properties:
          QueueName: !Sub $${AWS::StackName}-queue
          VisibilityTimeout: !Ref VisibilityTimeout
    Outputs:
      QueueUrl:
        Value: !Ref Queue
      QueueArn:
        Value: !GetAtt Queue.Arn
      VisibilityTimeout:
        Value: !Ref VisibilityTimeout
